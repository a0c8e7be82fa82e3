#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/entity.h"

namespace gpuwhy::inline model {

// Finds entities' values in a map by their ids. Samples mostly list the same entities in the same order, so it first
// looks where it found the one at that position last time.
template <typename Value>
class EntityLookup {
 public:
  template <typename Map>
  Value& find(Map& map, size_t position, const EntityPtr& entity) {
    if (position >= known_.size()) known_.resize(position + 1);
    auto& [seen, value] = known_[position];
    if (seen != entity) {
      seen = entity;
      value = &map[entity->id];
    }
    return *value;
  }

  // Call it when anything is erased from the map.
  void forget() { known_.clear(); }

 private:
  std::vector<std::pair<EntityPtr, Value*>> known_;
};

}  // namespace gpuwhy::inline model
