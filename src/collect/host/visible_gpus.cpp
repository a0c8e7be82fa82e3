#include "collect/host/visible_gpus.h"

#include <algorithm>

#include "base/text.h"
#include "collect/drm/cards.h"
#include "collect/host/device_holders.h"
#include "os/file.h"

namespace gpuwhy::collect {
namespace {

// None if any name cannot be followed.
std::vector<EntityPtr> choose(std::string_view list, const std::vector<EntityPtr>& gpus) {
  std::vector<EntityPtr> chosen;
  for (const std::string_view entry : split(list, ',')) {
    const std::string_view name = trim(entry);
    auto found = std::ranges::find_if(gpus, [&](const EntityPtr& gpu) {
      return gpu && name.starts_with("GPU-") && name.size() > 4 && gpu->uuid.ends_with(name.substr(4));
    });
    if (const auto index = parse_integer(name); index >= 0 && index < std::ssize(gpus)) found = gpus.begin() + *index;
    if (found == gpus.end()) return {};
    chosen.push_back(*found);
  }
  return chosen;
}

}  // namespace

std::vector<EntityPtr> gpus_in_rocm_order(const std::string& sysroot, const Sample& sample) {
  std::vector<EntityPtr> gpus;
  for (int node = 0;; ++node) {
    const std::string folder = sprint("{}/sys/class/kfd/kfd/topology/nodes/{}", sysroot, node);
    if (!os::path_exists(folder)) return gpus;
    // A CPU's is 0. That of a GPU that our cgroup denies cannot be read, and ROCm passes over it too.
    const auto minor = number_after(os::read_file(folder + "/properties").value_or(""), "drm_render_minor");
    if (!(minor > 0.0) || !drm::may_open_node(sysroot, sprint("/dev/dri/renderD{:.0f}", *minor))) continue;
    const auto gpu = std::ranges::find_if(sample.observations, [&](const Observation& observation) {
      return observation.entity->kind == EntityKind::Gpu &&
             device_node_of(*observation.entity) == sprint("/dev/dri/renderD{:.0f}", *minor);
    });
    gpus.push_back(gpu != sample.observations.end() ? gpu->entity : nullptr);
  }
}

std::string rocm_visible_gpus(std::string_view environment, std::vector<EntityPtr> gpus) {
  const std::string_view runtime = variable_in(environment, "ROCR_VISIBLE_DEVICES");
  std::string_view hip = variable_in(environment, "HIP_VISIBLE_DEVICES");
  if (hip.empty()) hip = variable_in(environment, "CUDA_VISIBLE_DEVICES");
  if (runtime.empty() && hip.empty()) return "";
  for (const std::string_view list : {runtime, hip}) {
    if (!list.empty()) gpus = choose(list, gpus);
  }
  std::vector<std::string> indexes;
  for (const EntityPtr& gpu : gpus) {
    if (gpu && gpu->index) indexes.push_back(std::to_string(*gpu->index));
  }
  return join(indexes, ",");
}

}  // namespace gpuwhy::collect
