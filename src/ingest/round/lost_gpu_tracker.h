#pragma once

#include <map>
#include <string>

#include "model/entity_lookup.h"
#include "model/sample.h"

namespace gpuwhy::ingest {

// Notices when a GPU stops appearing in a log.
class LostGpuTracker {
 public:
  // Adds those that have been missing for a while, as lost. `continues` is false after a break in the log.
  void mark_missing(Sample& sample, bool continues);

  size_t size() const { return known_.size(); }

 private:
  struct Known {
    EntityPtr entity;
    int ticks_absent = 0;
  };

  std::map<std::string, Known> known_;
  EntityLookup<Known> lookup_;
};

}  // namespace gpuwhy::ingest
