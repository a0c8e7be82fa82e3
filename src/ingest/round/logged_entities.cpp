#include "ingest/round/logged_entities.h"

#include <algorithm>

#include "ingest/round/logged_values.h"

namespace gpuwhy::ingest {

EntityPtr LoggedEntities::keep(Entity entity) {
  if (known_.size() >= 8192) known_.clear();  // only a cache
  EntityPtr& known = known_[entity.id];
  if (!known || *known != entity) known = share(std::move(entity));
  return known;
}

Observation& LoggedEntities::add_client(LogTick& tick, const Entity& gpu, Entity process, bool graphics_only,
                                        std::optional<double> resident_bytes) {
  const int pid = process.pid.value_or(0);
  const std::string id = sprint("{}{}pid:{}:0", gpu.host, gpu.host.empty() ? "" : "/", pid);
  if (std::ranges::none_of(tick.observations, [&](const Observation& other) { return other.entity->id == id; })) {
    process.kind = EntityKind::Process;
    process.id = process.owner = id;
    process.job = JobKey(JobKey::Process{id});
    process.host = gpu.host;
    tick.observations.push_back({keep(std::move(process))});
    if (resident_bytes) add_logged(tick.observations.back(), Metric::ProcessResident, resident_bytes);
  }
  return tick.observations.emplace_back(Observation{keep({.kind = EntityKind::Client,
                                                          .id = sprint("{}/{}", gpu.id, pid),
                                                          .host = gpu.host,
                                                          .gpu = gpu.id,
                                                          .process = id,
                                                          .graphics_only = graphics_only,
                                                          .pid = pid})});
}

}  // namespace gpuwhy::ingest
