#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "ingest/text/timestamp.h"
#include "model/entity_lookup.h"
#include "model/sample.h"

namespace gpuwhy::ingest {

inline constexpr size_t kMostGpus = 4096;  // in one log

// One round of a tool's readings, not yet placed in time.
struct LogTick {
  std::optional<Timestamp> time;
  std::vector<Observation> observations;
  std::vector<Event> events;
  std::optional<Duration> length;  // of a tick with no time, where the tool says how long it measured
  bool names_its_gpus = true;      // if they are known only by position, no one of them can be called lost
};

// Gives `time` to each of the tick's readings and events.
Sample to_sample(LogTick&& tick, Time time, Duration span);

// Gathers the observations of one tick at a time, for every log format. An entity keeps its EntityPtr for as long as
// its description does not change. A reference to an observation lasts until the next one is added.
class TickBuilder {
 public:
  // Of the tick at hand.
  std::optional<Timestamp> time;
  std::optional<Duration> length;
  std::string unreachable;  // the tool's own error about a GPU that it could not reach

  bool empty() const { return observations_.empty(); }
  size_t size() const { return observations_.size(); }

  // Null if the tick has no entity with that id.
  Observation* find(const std::string& id);

  // The same question, with no search where each tick lists its entities in the same order.
  bool has(const EntityPtr& entity) { return by_position_.find(known_, size(), entity).tick == tick_; }

  // The EntityPtr for this description.
  EntityPtr intern(Entity entity);

  // Of an observation that has its entity.
  Observation& append(Observation&& observation);

  Observation& add(Entity entity, Observation values = {});
  Observation& find_or_add(Entity entity);

  // Gives a GPU an id, unless it has one. A UUID or an address that another GPU of the tick has is dropped: people
  // blank them out before they share a log, and the partitions of an Instinct share them.
  void identify(Entity& gpu);

  // Adds the process, unless the tick has it from another GPU, and returns its client on `gpu`.
  Observation& add_client(const Entity& gpu, Entity process, bool graphics_only,
                          std::optional<double> resident_bytes = std::nullopt);

  // Of the pod or the Slurm job in `owner`.
  void add_allocation(const Entity& device, Owner owner);

  // Returns the tick and starts the next. GPUs that have MIG instances in it are marked as split.
  LogTick close();

 private:
  struct Known {
    EntityPtr entity;
    EntityPtr as_split;
    uint64_t tick = 0;    // the last that it was in
    size_t position = 0;  // in that tick
  };

  void mark_split_gpus();

  std::vector<Observation> observations_;
  uint64_t tick_ = 1;
  bool has_instances_ = false;
  std::unordered_map<std::string, Known> known_;  // by id
  EntityLookup<Known> by_position_;
};

}  // namespace gpuwhy::ingest
