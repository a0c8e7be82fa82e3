#include "collect/host/host_collector.h"

namespace gpuwhy::collect {

void HostCollector::read(Sample& sample) {
  const std::map<std::string, int> pids = resolver_.resolve(sample);
  std::map<int, std::string> gpu_pids;
  for (const Observation& client : sample.observations) {
    const auto found = pids.find(client.entity->id);
    if (found == pids.end()) continue;
    // A process that also draws on the integrated GPU computes on the other.
    const Entity& gpu = *sample.find(client.entity->gpu)->entity;
    std::string& vendor = gpu_pids[found->second];
    if (vendor.empty() || vendor == "intel" || uses_nvidia_nodes(gpu))
      vendor = uses_nvidia_nodes(gpu) ? "nvidia" : gpu.vendor;
  }
  tree_.read(gpu_pids, sample, clock_);
  auto before = std::exchange(linked_, {});
  for (Observation& observation : sample.observations) {
    const auto found = pids.find(observation.entity->id);
    if (found == pids.end()) continue;
    linked_.insert(before.extract(observation.entity));
    EntityPtr& linked = linked_[observation.entity];
    if (std::string process = tree_.id_of(found->second); !linked || linked->process != process) {
      Entity client = *observation.entity;
      client.process = std::move(process);
      linked = share(std::move(client));
    }
    observation.entity = linked;
  }
  // The driver's list can be seconds old. A process that was ours and has exited is gone, not invisible.
  std::erase_if(sample.observations, [&](const Observation& observation) {
    return pids.contains(observation.entity->id) && observation.entity->process.empty();
  });
  machine_.read(sample, clock_.now());
}

}  // namespace gpuwhy::collect
