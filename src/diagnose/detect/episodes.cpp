#include "diagnose/detect/episodes.h"

namespace gpuwhy::diagnose {

std::optional<GpuWindow> EpisodeTracker::observe(const GpuWindow& window, bool matches) {
  constexpr int kBridgeWindows = 3;
  const bool after_gap = window.start - std::exchange(end_, window.end) > 1s;
  const bool bridged = bridge_seconds_ > 0 && (interruption_.seconds + window.seconds <= bridge_seconds_ ||
                                               interrupting_windows_ < kBridgeWindows);
  std::optional<GpuWindow> closed;
  if (!open_.empty() && (after_gap || (!matches && !bridged))) {
    closed = std::exchange(open_, {});
    interruption_ = {};
    interrupting_windows_ = 0;
  }
  if (matches) {
    if (std::exchange(interrupting_windows_, 0) > 0) open_.merge(std::exchange(interruption_, {}));
    open_.merge(window);
  } else if (!open_.empty()) {
    interruption_.merge(window);
    ++interrupting_windows_;
  }
  return closed;
}

void EpisodeSum::add(const GpuWindow& episode) {
  total.merge(episode);
  if (count++ == 0 || episode.seconds >= longest.seconds) longest = episode;
}

const GpuWindow Episodes::kNone;

void Episodes::observe(const GpuWindow& window, bool matches) {
  if (!matches && open().empty()) return;
  if (!seen_) seen_ = std::make_unique<Seen>();
  if (const auto closed = seen_->tracker.observe(window, matches); closed && counts_(*closed))
    seen_->closed.add(*closed);
}

EpisodeSum Episodes::sum() const {
  if (!seen_) return {};
  EpisodeSum sum = seen_->closed;
  if (!open().empty() && counts_(open())) sum.add(open());
  return sum;
}

}  // namespace gpuwhy::diagnose
