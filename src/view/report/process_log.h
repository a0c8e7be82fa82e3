#pragma once

#include <map>
#include <string>
#include <vector>

#include "diagnose/window/entity_stats.h"

namespace gpuwhy::view {

// A stretch in which a process was in every sample. `from` is where the first one's span begins.
struct Spell {
  Time from;
  Time to;
};

// One process's use of one GPU, over a whole source.
struct ProcessRecord {
  diagnose::EntityStats client;
  diagnose::EntityStats process;  // not seen() if it cannot be from here
  StatSet<HostSignal> loaders;
  Time first_seen;            // the time of its first sample
  std::vector<Spell> spells;  // at most ProcessLog::kMostSpells; beyond that, the shortest absences are forgotten
  double seconds = 0;

  const Entity& described() const { return *(process.seen() ? process : client).entity(); }
};

// The processes that used a GPU. When there are too many to keep, those seen for the least time go.
class ProcessLog {
 public:
  static constexpr size_t kMostShown = 200;
  static constexpr size_t kMostSpells = 64;

  void add(const Sample& sample);
  void add_loaders(const GpuWindow& window);

  // At most kMostShown, the longest seen first.
  std::vector<const ProcessRecord*> longest() const;
  bool is_complete() const { return !forgot_ && records_.size() <= kMostShown; }

 private:
  void evict_shortest_lived(Time now);

  std::map<std::string, ProcessRecord> records_;  // by the client's id
  bool forgot_ = false;
};

}  // namespace gpuwhy::view
