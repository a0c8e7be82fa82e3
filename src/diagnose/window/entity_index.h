#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "diagnose/window/entity_stats.h"

namespace gpuwhy::diagnose {

// Finds the clients and allocations of a GPU, the tree of a GPU process, or a host, without a pass over all entities.
class EntityIndex {
 public:
  struct Entry {
    std::string_view key;
    const EntityStats* stats = nullptr;
  };

  // The index holds until one of `entities` changes.
  void rebuild(const EntityStatsById& entities);

  // By the id of the GPU or process, or the name of the host. They are in the order of their own ids.
  std::span<const Entry> under(std::string_view key) const;

 private:
  std::vector<Entry> entries_;
};

}  // namespace gpuwhy::diagnose
