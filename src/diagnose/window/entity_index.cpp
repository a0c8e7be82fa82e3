#include "diagnose/window/entity_index.h"

#include <algorithm>

namespace gpuwhy::diagnose {

void EntityIndex::rebuild(const EntityStatsById& entities) {
  entries_.clear();
  for (const auto& [id, stats] : entities) {
    if (!stats.seen()) continue;
    const Entity& entity = *stats.entity();
    if (entity.kind == EntityKind::Host) entries_.push_back({entity.host, &stats});
    if (entity.kind == EntityKind::Process) entries_.push_back({entity.owner, &stats});
    if (entity.kind == EntityKind::Allocation || entity.kind == EntityKind::Client)
      entries_.push_back({entity.gpu, &stats});
  }
  std::ranges::stable_sort(entries_, {}, &Entry::key);
}

std::span<const EntityIndex::Entry> EntityIndex::under(std::string_view key) const {
  const auto first = std::ranges::lower_bound(entries_, key, {}, &Entry::key);
  return {first, std::find_if(first, entries_.end(), [&](const Entry& entry) { return entry.key != key; })};
}

}  // namespace gpuwhy::diagnose
