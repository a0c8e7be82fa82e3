#include "collect/host/host_collector.h"

namespace gpuwhy::collect {

void HostCollector::find_processes(Sample& sample) {
  const std::map<std::string, int> pids = resolver_.resolve(sample);
  std::map<EntityPtr, EntityPtr> linked_before;
  for (Link& link : std::exchange(links_, {})) linked_before.emplace(link.client, std::move(link.with_process));
  gpu_pids_.clear();
  for (size_t position = 0; position < sample.observations.size(); ++position) {
    const EntityPtr& client = sample.observations[position].entity;
    const auto found = pids.find(client->id);
    if (found == pids.end()) continue;
    links_.push_back({position, found->second, client, linked_before[client]});
    // A process that also draws on the integrated GPU computes on the other.
    const Entity& gpu = *sample.find(client->gpu)->entity;
    std::string& vendor = gpu_pids_[found->second];
    if (vendor.empty() || vendor == "intel" || uses_nvidia_nodes(gpu))
      vendor = uses_nvidia_nodes(gpu) ? "nvidia" : gpu.vendor;
  }
}

void HostCollector::read(Sample& sample) {
  if (!resolver_.is_unchanged(sample)) find_processes(sample);
  tree_.read(gpu_pids_, sample, clock_);
  for (Link& link : links_) {
    const std::string_view process = tree_.id_of(link.pid);
    if (!link.with_process || link.with_process->process != process) {
      Entity client = *link.client;
      client.process = process;
      link.with_process = share(std::move(client));
    }
    // The driver's list can be seconds old. A process that was ours and has exited is gone, not invisible.
    sample.observations[link.position].entity = process.empty() ? nullptr : link.with_process;
  }
  std::erase_if(sample.observations, [](const Observation& observation) { return !observation.entity; });
  machine_.read(sample, clock_.now());
}

}  // namespace gpuwhy::collect
