#include "collect/pods/pod_names.h"

#include <algorithm>
#include <set>

namespace gpuwhy::collect {
namespace {

using PodName = std::pair<std::string, std::string>;  // the namespace and the name

struct GpuUsers {
  std::set<PodName> given_to;
  std::set<std::string> pod_uids;  // of its processes
  bool has_hidden = false;
};

std::map<std::string, GpuUsers> users_by_gpu(const Sample& sample) {
  std::map<std::string, GpuUsers> users;
  for (const Observation& observation : sample.observations) {
    const Entity& entity = *observation.entity;
    if (entity.kind == EntityKind::Allocation)
      users[entity.gpu].given_to.emplace(entity.belongs_to.pod_namespace, entity.belongs_to.pod);
    if (entity.kind != EntityKind::Client) continue;
    const Observation* process = entity.process.empty() ? nullptr : sample.find(entity.process);
    if (process == nullptr) {
      users[entity.gpu].has_hidden = true;
    } else if (!process->entity->belongs_to.pod_uid.empty()) {
      users[entity.gpu].pod_uids.insert(process->entity->belongs_to.pod_uid);
    }
  }
  return users;
}

// The pods that it could be in. A pod's HOSTNAME is its name, unless its spec sets another or takes the machine's.
std::set<PodName> candidates(const Entity& process, const std::string& host_name, const GpuUsers& gpu,
                             const std::vector<Pod>& pods) {
  std::set<PodName> named = gpu.given_to;
  std::erase_if(named, [&](const PodName& pod) { return pod.second != host_name; });
  if (!named.empty() || process.belongs_to.pod_uid.empty()) return named;
  // A privileged pod can use a GPU that it was not given.
  for (const Pod& pod : pods) {
    if (pod.name == host_name) named.emplace(pod.space, pod.name);
  }
  return named.empty() && gpu.pod_uids.size() == 1 && !gpu.has_hidden ? gpu.given_to : named;
}

}  // namespace

void PodNamer::name(Sample& sample, const std::vector<Pod>& pods, Time listed_at) {
  auto users = users_by_gpu(sample);
  auto known = std::exchange(host_names_, {});
  std::map<std::string, std::set<PodName>> found;  // by GPU process
  for (const Observation& client : sample.observations) {
    const Observation* seen = client.entity->process.empty() ? nullptr : sample.find(client.entity->process);
    if (seen == nullptr) continue;
    const Entity& process = *seen->entity;
    // An older list may still have the pod that had the GPU before.
    if (!process.belongs_to.pod.empty() || !process.pid || process.started > listed_at) continue;
    host_names_.insert(known.extract(process.id));
    const auto [entry, is_new] = host_names_.try_emplace(process.id);
    if (is_new) entry->second = variable_in(proc_.read(*process.pid, "environ"), "HOSTNAME");
    found[process.id].merge(candidates(process, entry->second, users[client.entity->gpu], pods));
  }
  for (Observation& observation : sample.observations) {
    const auto names = found.find(observation.entity->owner);
    if (names == found.end() || names->second.size() != 1) continue;
    Entity process = *observation.entity;
    std::tie(process.belongs_to.pod_namespace, process.belongs_to.pod) = *names->second.begin();
    observation.entity = share(std::move(process));
  }
}

}  // namespace gpuwhy::collect
