#include "app/serve/notice_board.h"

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

void NoticeBoard::post(Notice notice) {
  notice.posted_at = os::uptime();
  auto posted = std::make_shared<const Notice>(std::move(notice));
  const std::scoped_lock lock(mutex_);
  notice_.swap(posted);
}

std::shared_ptr<const Notice> NoticeBoard::notice() const {
  std::unique_lock lock(mutex_);
  auto latest = notice_;
  lock.unlock();
  if (!latest->publication || os::uptime() - latest->posted_at <= 2 * latest->interval + 5s) return latest;
  Notice stalled = *latest;
  stalled.state = CollectorState::Stalled;
  stalled.why = "No reading has come for too long.";
  stalled.publication.reset();
  return std::make_shared<const Notice>(std::move(stalled));
}

}  // namespace gpuwhy::app
