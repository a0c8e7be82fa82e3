#include "collect/drm/clients.h"

#include <algorithm>

#include "base/sprint.h"
#include "model/gpu_models.h"

namespace gpuwhy::collect::drm {
namespace {

void add_to(std::optional<double>& sum, std::optional<double> part) {
  if (part) sum = sum.value_or(0) + *part;
}

void add_totals(Use& use, const Fdinfo& client) {
  add_to(use.device_bytes, client.device_bytes);
  add_to(use.system_bytes, client.system_bytes);
  for (const auto& [engine, counter] : client.engines) {
    if (counter.busy == 0) continue;
    use.has_worked = true;
    use.has_rendered = use.has_rendered || engine == Engine::Render;
    use.has_computed = use.has_computed || engine == Engine::Compute;
  }
}

}  // namespace

void ClientTable::read(const std::vector<OpenNode>& open, const Sysfs& proc, const std::string& pci_address, Time now) {
  const auto before = std::exchange(clients_, {});
  const Duration span = now - read_at_.value_or(now);
  read_at_ = now;
  uses_.clear();
  size_t matched = 0;
  for (const OpenNode& node : open) {
    auto client = parse_fdinfo(proc.text(sprint("{}/fdinfo/{}", node.pid, node.fd)));
    // The descriptor may have been closed, and its number used again, since the search.
    if (!client || clients_.contains(client->client_id) ||
        (!client->pci_address.empty() && client->pci_address != pci_address))
      continue;
    Use& use = uses_[node.pid];
    add_totals(use, *client);
    if (const auto known = before.find(client->client_id); known != before.end() && span > 0s) {
      add_load(use, *client, known->second, span);
      ++matched;
    } else {
      use.why_no_load = Absence::Stale;
    }
    clients_[client->client_id] = *client;
  }
  steady_ = span > 0s && matched == clients_.size() && matched == before.size();
}

void ClientTable::add_load(Use& use, Fdinfo& client, const Fdinfo& before, Duration span) {
  for (auto& [engine, counter] : client.engines) {
    // amdgpu lists an engine only once the client has used it.
    const auto known = before.engines.find(engine);
    const EngineCounter earlier = known == before.engines.end() ? EngineCounter{} : known->second;
    // A count may dip for a moment. The highest stands until it has caught up.
    counter.busy = std::max(counter.busy, earlier.busy);
    double elapsed = to_seconds(span) * 1e9;
    if (counter.clock) {
      if (!earlier.clock || *counter.clock <= *earlier.clock) continue;
      elapsed = static_cast<double>(*counter.clock - *earlier.clock);
    }
    use.busy.add(engine, std::min(static_cast<double>(counter.busy - earlier.busy) / elapsed, counter.capacity));
    capacity_[engine] = counter.capacity;
  }
}

std::vector<Observation> observe_clients(const Uses& uses, const Entity& gpu, Time now) {
  std::vector<Observation> clients;
  for (const auto& [pid, use] : uses) {
    const char* type = !use.has_computed ? "G" : use.has_rendered ? "C+G" : "C";
    Observation& client = clients.emplace_back(Observation{share({.kind = EntityKind::Client,
                                                                  .id = sprint("{}/{}", gpu.id, pid),
                                                                  .host = gpu.host,
                                                                  .gpu = gpu.id,
                                                                  .graphics_only = !use.has_computed,
                                                                  .pid = pid,
                                                                  .details = {{"type", type}}})});
    std::optional<double> memory = use.device_bytes;
    if (is_integrated(gpu)) add_to(memory, use.system_bytes);
    client.add(Metric::ClientMemory, memory, now);
    client.add(Metric::ClientUtilization, utilization_of(use.busy), now, use.why_no_load);
    for (const auto& [metric, engine] :
         {std::pair{Metric::ClientEncoder, Engine::Encoder}, {Metric::ClientDecoder, Engine::Decoder}}) {
      const auto busy = use.busy[engine];
      client.add(metric, busy ? std::optional(std::min(*busy, 1.0)) : std::nullopt, now);
    }
  }
  return clients;
}

}  // namespace gpuwhy::collect::drm
