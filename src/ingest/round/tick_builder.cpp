#include "ingest/round/tick_builder.h"

#include <utility>

#include "base/sprint.h"
#include "ingest/round/logged_values.h"
#include "model/jobs/owner_job.h"

namespace gpuwhy::ingest {
namespace {

constexpr size_t kMostDeparted = 8192;  // entities that are remembered though the latest tick does not have them

}  // namespace

Sample to_sample(LogTick&& tick, Time time, Duration span) {
  Sample sample{time, span, std::move(tick.observations), std::move(tick.events)};
  for (Event& event : sample.events) event.time = time;
  for (Observation& observation : sample.observations) {
    for (Reading& reading : observation.readings) reading.time = time;
  }
  return sample;
}

Observation* TickBuilder::find(const std::string& id) {
  const auto found = known_.find(id);
  return found != known_.end() && found->second.tick == tick_ ? &observations_[found->second.position] : nullptr;
}

EntityPtr TickBuilder::intern(Entity entity) {
  Known& known = known_[entity.id];
  if (!known.entity || *known.entity != entity) {
    known.entity = share(std::move(entity));
    known.as_split.reset();
  }
  return known.entity;
}

Observation& TickBuilder::append(Observation&& observation) {
  Known& known = by_position_.find(known_, size(), observation.entity);
  known.tick = tick_;
  known.position = size();
  return observations_.emplace_back(std::move(observation));
}

Observation& TickBuilder::add(Entity entity, Observation values) {
  has_instances_ = has_instances_ || entity.kind == EntityKind::Instance;
  values.entity = intern(std::move(entity));
  return append(std::move(values));
}

Observation& TickBuilder::find_or_add(Entity entity) {
  Observation* found = find(entity.id);
  return found != nullptr ? *found : add(std::move(entity));
}

void TickBuilder::identify(Entity& gpu) {
  if (find(gpu_id(gpu)) != nullptr) gpu.uuid.clear();
  if (find(gpu_id(gpu)) != nullptr) gpu.pci_address.clear();
  if (gpu.id.empty()) gpu.id = gpu_id(gpu);
}

Observation& TickBuilder::add_client(const Entity& gpu, Entity process, bool graphics_only,
                                     std::optional<double> resident_bytes) {
  const int pid = process.pid.value_or(0);
  const std::string id = sprint("{}{}pid:{}:0", gpu.host, gpu.host.empty() ? "" : "/", pid);
  if (find(id) == nullptr) {
    process.kind = EntityKind::Process;
    process.id = process.owner = id;
    process.job = JobKey(JobKey::Process{id});
    process.host = gpu.host;
    Observation& added = add(std::move(process));
    if (resident_bytes) add_logged(added, Metric::ProcessResident, resident_bytes);
  }
  return add({.kind = EntityKind::Client,
              .id = sprint("{}/{}", gpu.id, pid),
              .host = gpu.host,
              .gpu = gpu.id,
              .process = id,
              .graphics_only = graphics_only,
              .pid = pid});
}

void TickBuilder::add_allocation(const Entity& device, Owner owner) {
  std::string id = owner.pod.empty() ? sprint("{}/given-to/{}", device.id, owner.slurm_job)
                                     : sprint("{}/given-to/{}/{}", device.id, owner.pod_namespace, owner.pod);
  find_or_add({.kind = EntityKind::Allocation,
               .id = std::move(id),
               .host = device.host,
               .gpu = device.id,
               .job = job_of(owner),
               .belongs_to = std::move(owner)});
}

void TickBuilder::mark_split_gpus() {
  for (const Observation& part : observations_) {
    Observation* gpu = part.entity->kind == EntityKind::Instance ? find(part.entity->parent) : nullptr;
    if (gpu == nullptr || !gpu->entity->detail("mig.mode.current").empty()) continue;
    EntityPtr& as_split = known_[gpu->entity->id].as_split;
    if (!as_split) {
      Entity split = *gpu->entity;
      split.details.emplace_back("mig.mode.current", "Enabled");
      as_split = share(std::move(split));
    }
    gpu->entity = as_split;
  }
}

LogTick TickBuilder::close() {
  if (std::exchange(has_instances_, false)) mark_split_gpus();
  if (known_.size() > size() + kMostDeparted) {
    std::erase_if(known_, [&](const auto& entry) { return entry.second.tick != tick_; });
    by_position_.forget();
  }
  LogTick tick{.time = std::exchange(time, std::nullopt),
               .observations = std::exchange(observations_, {}),
               .length = std::exchange(length, std::nullopt)};
  if (!unreachable.empty())
    tick.events.push_back({.kind = EventKind::GpuUnreachable, .text = std::exchange(unreachable, {})});
  observations_.reserve(tick.observations.size());
  ++tick_;
  return tick;
}

}  // namespace gpuwhy::ingest
