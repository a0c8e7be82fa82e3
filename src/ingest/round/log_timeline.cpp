#include "ingest/round/log_timeline.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/units.h"

namespace gpuwhy::ingest {
namespace {

constexpr Duration kAssumedInterval = 1s;
constexpr size_t kStepsRemembered = 5;
// Rows of several writers, or of several GPUs, can be a little out of order.
constexpr Duration kTolerableDisorder = 1s;

}  // namespace

bool is_gap(Duration step, Duration neighbour) {
  constexpr Duration kShortestGap = 10s;
  constexpr int kGapFactor = 10;
  return step > kShortestGap && step > kGapFactor * neighbour;
}

LogTimeline::Placement LogTimeline::place(const std::optional<Timestamp>& stamp, const std::optional<Timestamp>& next,
                                          bool last, std::optional<Duration> length) {
  Placement placement;
  if (!previous_ && last) {
    placement.time = stamp && !stamp->relative ? stamp->time : Time{};  // a snapshot
  } else if (stamp) {
    placement = place_stamped(
        stamp->time, next && next->time > stamp->time ? std::optional(next->time - stamp->time) : std::nullopt);
    if (!previous_ && length) placement.span = std::clamp<Duration>(*length, 0s, kLongestDuration);
    // As in a log with no times, zero is the start of the first tick's span.
    if (!previous_ && stamp->relative) {
      placement.time = Time{placement.span};
      shift_ = placement.time - stamp->time;
    }
  } else {
    assumed_interval_ = assumed_interval_ || (recent_steps_.empty() && !length);
    placement.span = std::clamp<Duration>(length.value_or(usual_step()), 0s, kLongestDuration);
    placement.time = previous_.value_or(Time{}) + placement.span;
  }
  previous_ = placement.time = std::min(placement.time, Time{kLongestDuration});
  return placement;
}

LogTimeline::Placement LogTimeline::place_stamped(Time stamp, std::optional<Duration> step_after) {
  const Duration usual = recent_steps_.empty() && step_after ? *step_after : usual_step();
  const bool is_first_stamp = !std::exchange(has_stamps_, true);
  // The first tick has only the second to go by, and that may come after a gap.
  if (!previous_) return {stamp, std::min<Duration>(step_after.value_or(0s), 1h)};
  // The ticks so far had no times, as when the top of a log is cut off.
  if (is_first_stamp) {
    shift_ = std::min(*previous_ + usual - stamp, kLongestDuration);
    return {stamp + shift_, usual};
  }
  const Duration step = stamp + shift_ - *previous_;
  if (step < -kTolerableDisorder) {
    ++steps_back_;
    shift_ = std::min(*previous_ + usual - stamp, kLongestDuration);
    return {stamp + shift_, usual, false};
  }
  if (step <= 0s) return {*previous_};
  const bool has_neighbours = step_after || !recent_steps_.empty();
  if (has_neighbours && is_gap(step, std::max(usual, step_after.value_or(0s)))) {
    ++gaps_;
    gap_time_ += step - usual;
    return {stamp + shift_, usual, false};
  }
  recent_steps_.push_back(step);
  if (recent_steps_.size() > kStepsRemembered) recent_steps_.pop_front();
  return {stamp + shift_, step};
}

Duration LogTimeline::usual_step() const {
  if (recent_steps_.empty()) return interval_.value_or(kAssumedInterval);
  std::array<Duration, kStepsRemembered> steps{};
  const auto end = std::ranges::copy(recent_steps_, steps.begin()).out;
  const auto middle = steps.begin() + recent_steps_.size() / 2;
  std::nth_element(steps.begin(), middle, end);
  return *middle;
}

std::vector<std::string> LogTimeline::notes() const {
  std::vector<std::string> notes;
  if (assumed_interval_ && interval_) {
    notes.push_back(sprint("The log has no timestamps; readings are assumed to be {} apart, as --interval says.",
                           human_duration(to_seconds(*interval_))));
  } else if (assumed_interval_) {
    notes.emplace_back(
        "The log has no timestamps, so readings were assumed to be 1 s apart. Pass --interval if they were not.");
  }
  if (gaps_ > 0)
    notes.push_back(
        sprint("Left out {} in the log, {} in total.", counted(gaps_, "gap"), human_duration(to_seconds(gap_time_))));
  if (steps_back_ > 0) {
    notes.push_back(sprint("The log's clock jumps back {}. Later times were shifted so that they stay in order.",
                           counted(steps_back_, "time")));
  }
  return notes;
}

}  // namespace gpuwhy::ingest
