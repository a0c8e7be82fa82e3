#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "app/config/serve_config.h"
#include "app/serve/recent_samples.h"
#include "publish/metrics/family_set.h"

namespace gpuwhy::app {

enum class CollectorState : uint8_t { Starting, Reading, Unresponsive, Released, NoDriver, Stalled, Count };

std::string_view name_of(CollectorState state);
void add_collector_state(publish::FamilySet& families, CollectorState state);

// All that a request is answered from. The sampling loop makes a new one at each tick, and none ever changes.
struct ServeSnapshot {
  std::shared_ptr<const ServeConfig> config;
  SourceInfo source;
  std::string history_folder;  // empty if none is kept
  std::string history_problem;
  CollectorState state = CollectorState::Starting;
  std::string why;  // it is not reading
  Duration interval{};
  Duration posted_at{};                                     // as uptime()
  std::shared_ptr<const publish::Publication> publication;  // null while the GPUs are not being read
  std::vector<publish::Alert> firing;
  publish::Families health;  // the collector's own
};

// Where the sampling loop leaves things for the server's threads.
class SnapshotStore {
 public:
  void post(ServeSnapshot snapshot);

  // If the loop has not posted for too long, one that says so and has no readings.
  std::shared_ptr<const ServeSnapshot> latest() const;

  RecentSamples recent;

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const ServeSnapshot> snapshot_;
};

}  // namespace gpuwhy::app
