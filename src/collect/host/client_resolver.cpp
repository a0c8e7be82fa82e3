#include "collect/host/client_resolver.h"

#include <algorithm>

#include "collect/simulated_device.h"
#include "os/file.h"

namespace gpuwhy::collect {
namespace {

// A MIG instance is reached through its GPU's node. Null if the sample lacks it.
const Entity* whole_gpu_of(const Entity& client, const Sample& sample) {
  const Observation* device = sample.find(client.gpu);
  if (device != nullptr && !device->entity->parent.empty()) device = sample.find(device->entity->parent);
  return device != nullptr ? device->entity.get() : nullptr;
}

bool is_nvidia_gpu(const Observation& observation) {
  return observation.entity->kind == EntityKind::Gpu && uses_nvidia_nodes(*observation.entity);
}

bool lacks_process_list(const Observation& gpu) {
  return is_nvidia_gpu(gpu) && std::ranges::any_of(gpu.readings, [](const Reading& reading) {
           return reading.metric == Metric::ProcessCount && !reading.present();
         });
}

}  // namespace

bool ClientResolver::is_unchanged(const Sample& sample) const {
  return all_local_ && std::ranges::equal(sample.observations, *all_local_, {}, &Observation::entity) &&
         std::ranges::none_of(sample.observations, lacks_process_list);
}

std::map<std::string, int> ClientResolver::resolve(Sample& sample) {
  std::map<std::string, int> pids;
  std::map<std::string, std::vector<EntityPtr>> foreign;  // by whole GPU
  std::vector<EntityPtr> gpus_in_need;
  std::set<Listing> listed;
  for (const Observation& observation : sample.observations) {
    const Entity& client = *observation.entity;
    const Entity* gpu = client.kind == EntityKind::Client && client.pid ? whole_gpu_of(client, sample) : nullptr;
    if (gpu == nullptr) continue;
    listed.emplace(gpu->vendor, *client.pid);
    if (is_local(*client.pid, *gpu, sample.time)) {
      pids[client.id] = *client.pid;
    } else {
      foreign[gpu->id].push_back(observation.entity);
    }
  }
  std::erase_if(local_, [&](const auto& entry) { return !listed.contains(entry.first); });

  for (const Observation& gpu : sample.observations) {
    if (lacks_process_list(gpu) || foreign.contains(gpu.entity->id)) gpus_in_need.push_back(gpu.entity);
  }
  all_local_.reset();
  if (gpus_in_need.empty())
    std::ranges::transform(sample.observations, std::back_inserter(all_local_.emplace()), &Observation::entity);
  for (const EntityPtr& gpu : gpus_in_need) match_holders(*gpu, foreign[gpu->id], sample, pids);
  return pids;
}

bool ClientResolver::is_local(int pid, const Entity& gpu, Time now) {
  if (gpu.vendor == kSimulatedVendor) return true;  // it has no device node, and lists only local PIDs
  const Listing listing{gpu.vendor, pid};
  if (const auto known = local_.find(listing); known != local_.end()) return known->second;
  bool local = proc_.stat(pid).has_value();
  if (!local) holders_found_at_.reset();  // a new job, perhaps
  // A process that does not hold the GPU open only has the same number, if this driver has device nodes.
  if (local && holds_gpu(proc_, pid, gpu) == false) local = uses_nvidia_nodes(gpu) && !has_nvidia_nodes(now);
  return local_[listing] = local;
}

bool ClientResolver::has_nvidia_nodes(Time now) {
  const std::string& root = proc_.sysroot();
  if (os::path_exists(root + "/dev/nvidiactl") || os::path_exists(root + kWslNode)) return true;
  // The driver's library has answered from our own /dev. A sysroot may lack /dev, so there the open files must tell.
  return !root.empty() &&
         !std::ranges::all_of(holders(now), [](const auto& entry) { return entry.first.starts_with("/dev/dri/"); });
}

const DeviceHolders& ClientResolver::holders(Time now) {
  constexpr Duration kSearchEvery = 10s;
  if (!holders_found_at_ || now - *holders_found_at_ >= kSearchEvery) {
    holders_ = find_device_holders(proc_);
    holders_found_at_ = now;
  }
  return holders_;
}

std::set<int> ClientResolver::unlisted_holders(const Entity& gpu, const Sample& sample) {
  const DeviceHolders& all = holders(sample.time);
  auto found = all.find(device_node_of(gpu));
  // WSL's one node does not tell which GPU.
  if (found == all.end() && uses_nvidia_nodes(gpu) && std::ranges::count_if(sample.observations, is_nvidia_gpu) == 1)
    found = all.find(kWslNode);
  if (found == all.end()) return {};
  std::set<int> pids = found->second;
  std::erase_if(pids, [&](int pid) {
    const auto known = local_.find({gpu.vendor, pid});
    return known != local_.end() && known->second;
  });
  return pids;
}

void ClientResolver::match_holders(const Entity& gpu, const std::vector<EntityPtr>& foreign, Sample& sample,
                                   std::map<std::string, int>& pids) {
  const std::set<int> candidates = unlisted_holders(gpu, sample);
  const bool one_to_one =
      candidates.size() == 1 && !foreign.empty() &&
      std::ranges::all_of(foreign, [&](const EntityPtr& client) { return client->pid == foreign.front()->pid; });
  // ROCm opens every GPU alike, so holding one is no sign of using it.
  if (candidates.empty() || (!one_to_one && !uses_nvidia_nodes(gpu))) return;
  if (!std::exchange(noted_, true)) {
    sample.note(
        "The process IDs that the driver reports do not match the ones here, which happens in some containers. gpuwhy "
        "shows the processes that have the GPU open instead.");
  }
  if (one_to_one) {
    for (const EntityPtr& client : foreign) pids[client->id] = *candidates.begin();
    return;
  }
  // Which holder has which memory cannot be told.
  for (const int pid : candidates) {
    const std::string id = sprint("{}/held-by-{}", gpu.id, pid);
    pids[id] = pid;
    sample.observe(share({.kind = EntityKind::Client, .id = id, .host = gpu.host, .gpu = gpu.id, .pid = pid}))
        .add_absent(Metric::ClientMemory, Absence::Unsupported, sample.time);
  }
}

}  // namespace gpuwhy::collect
