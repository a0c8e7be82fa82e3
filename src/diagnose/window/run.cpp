#include "diagnose/window/run.h"

#include "base/units.h"

namespace gpuwhy::diagnose {

const GpuRun* Run::find(std::string_view gpu_id) const {
  if (gpu_id.empty()) return nullptr;
  const auto found = std::ranges::find_if(gpus, [&](const GpuRun& run) { return run.gpu().id == gpu_id; });
  return found == gpus.end() ? nullptr : &*found;
}

std::vector<const GpuRun*> Run::gpus_of(std::string_view job_id) const {
  std::vector<const GpuRun*> members;
  for (const GpuRun& run : gpus) {
    if (!job_id.empty() && run.active.job() == job_id) members.push_back(&run);
  }
  return members;
}

std::string Run::hardware() const {
  std::map<std::string, int> counts;
  for (const GpuRun& run : gpus) {
    if (find(run.gpu().parent) == nullptr) ++counts[run.gpu().name.empty() ? "GPU" : run.gpu().name];
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [name, count] : counts) parts.push_back(sprint("{} x {}", count, name));
  return parts.empty() ? "no GPU" : listed(parts);
}

}  // namespace gpuwhy::diagnose
