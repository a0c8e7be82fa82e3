#include "app/serve/snapshot_store.h"

#include "os/clock.h"

namespace gpuwhy::app {

std::string_view name_of(CollectorState state) {
  constexpr std::array kNames{"starting", "reading", "driver-unresponsive", "released", "no-driver", "stalled"};
  static_assert(kNames.size() == static_cast<size_t>(CollectorState::Count));
  return kNames[static_cast<size_t>(state)];
}

void add_collector_state(publish::FamilySet& families, CollectorState state) {
  families.add("gpuwhy_collector_up", "1 while every GPU's driver answers.", {},
               state == CollectorState::Reading ? 1 : 0);
  for (size_t i = 0; i < static_cast<size_t>(CollectorState::Count); ++i) {
    const auto each = static_cast<CollectorState>(i);
    families.add("gpuwhy_collector_state", "1 for what the collector is doing, and 0 for the others.",
                 publish::LabelSet().plus("state", name_of(each)), each == state ? 1 : 0);
  }
}

void SnapshotStore::post(ServeSnapshot snapshot) {
  snapshot.posted_at = os::uptime();
  auto posted = std::make_shared<const ServeSnapshot>(std::move(snapshot));
  const std::scoped_lock lock(mutex_);
  snapshot_.swap(posted);
}

std::shared_ptr<const ServeSnapshot> SnapshotStore::latest() const {
  std::unique_lock lock(mutex_);
  auto newest = snapshot_;
  lock.unlock();
  if (!newest->publication || os::uptime() - newest->posted_at <= 2 * newest->interval + 5s) return newest;
  ServeSnapshot stalled = *newest;
  stalled.state = CollectorState::Stalled;
  stalled.why = "No reading has come for too long.";
  stalled.publication.reset();
  return std::make_shared<const ServeSnapshot>(std::move(stalled));
}

}  // namespace gpuwhy::app
