#include "app/local_gpu.h"

#include <set>

#include "app/job_environment.h"
#include "app/snapshot.h"
#include "base/units.h"

namespace gpuwhy::app {

Result<LocalGpu> find_local_gpu() {
  auto snapshot = take_snapshot({});
  if (!snapshot) return fail(snapshot.error());
  const std::vector<diagnose::GpuStatus> gpus = machine::of_main_vendor(std::move(snapshot->gpus));
  if (gpus.empty()) return fail("no GPU could be read");
  // Where the environment does not settle which GPUs a job gets, the answer still holds if they are all alike.
  const auto allowed = machine::allocated_gpus(gpus, read_job_environment(gpus.front().gpu->vendor));
  std::set<std::string> names;
  size_t count = 0;
  for (size_t i = 0; i < gpus.size(); ++i) {
    const Entity& gpu = *gpus[i].gpu;
    if (gpu.name.empty() || (allowed && !allowed->contains(i))) continue;
    if (!gpus[i].instances.empty())
      return fail("{} is split into MIG instances, and each has only a part of its peak", gpu_label(gpu));
    names.insert(gpu.name);
    ++count;
  }
  if (names.empty()) return fail("the driver did not give the GPU's name");
  if (names.size() > 1) return fail("its GPUs are different models ({})", listed({names.begin(), names.end()}));
  return LocalGpu{*names.begin(), count};
}

}  // namespace gpuwhy::app
