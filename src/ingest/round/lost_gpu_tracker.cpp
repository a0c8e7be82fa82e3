#include "ingest/round/lost_gpu_tracker.h"

#include <algorithm>

namespace gpuwhy::ingest {

void LostGpuTracker::mark_missing(Sample& sample, bool continues) {
  // One missing row is more often a mangled line than a fault.
  constexpr int kTicksAbsentUntilLost = 2;
  // After a break, or with none of the same GPUs, this is another run of the logger, which may have asked for others.
  const auto is_known = [&](const Observation& gpu) { return known_.contains(gpu.entity->id); };
  if (!continues || std::ranges::none_of(sample.observations, is_known)) {
    known_.clear();
    lookup_.forget();
  }
  for (auto& [id, known] : known_) ++known.ticks_absent;
  size_t position = 0;
  for (const Observation& gpu : sample.observations) {
    if (gpu.entity->kind != EntityKind::Gpu) continue;
    Known& known = lookup_.find(known_, position++, gpu.entity);
    known.ticks_absent = 0;
    if (known.entity != gpu.entity) known.entity = gpu.entity;
  }
  for (const auto& [id, known] : known_) {
    if (known.ticks_absent < kTicksAbsentUntilLost) continue;
    // A machine with no rows at all has only stopped logging.
    const auto is_neighbour = [&](const Observation& other) { return other.entity->host == known.entity->host; };
    if (std::ranges::any_of(sample.observations, is_neighbour)) sample.observe(known.entity, Health::Lost);
  }
}

}  // namespace gpuwhy::ingest
