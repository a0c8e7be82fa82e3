#include "ingest/text/time_of_day_clock.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/units.h"
#include "ingest/text/timestamp.h"

namespace gpuwhy::ingest {
namespace {

// As for logs with dates.
constexpr int kGapFactor = 10;
constexpr Duration kShortestGap = 10s;

bool is_gap(Duration step, Duration beside) { return step > kShortestGap && step > kGapFactor * beside; }

}  // namespace

std::optional<TimeOfDay> parse_time_of_day(std::string_view text) {
  const bool lacks_hour = std::ranges::count(text, ':') == 1 && contains_any(text, {".", ","});
  const auto stamp = TimestampParser().parse(sprint("1970-01-01 {}{}", lacks_hour ? "00:" : "", text));
  if (!stamp || stamp->zoned) return std::nullopt;
  return TimeOfDay{stamp->time.time_since_epoch(), lacks_hour ? 1h : 24h};
}

std::optional<Duration> TimeOfDayClock::step_to(const TimeOfDay& next) const {
  if (!last_) return std::nullopt;
  return ((next.time - *last_) % next.cycle + next.cycle) % next.cycle;
}

std::optional<Duration> TimeOfDayClock::advance(const TimeOfDay& now) {
  const auto step = step_to(now);
  last_ = now.time;
  if (!step) return std::nullopt;
  // Two long steps running are a slower pace.
  const auto before = std::exchange(last_step_, step);
  if (*step > now.cycle / 2 || (before && is_gap(*step, std::max(*before, usual_.value_or(0s))))) {
    ++breaks_;
    return usual_;
  }
  return usual_ = step;
}

std::vector<std::string> TimeOfDayClock::notes() const {
  if (breaks_ == 0) return {};
  return {sprint("The log's clock skips or jumps back {}. That time was left out.", counted(breaks_, "time"))};
}

}  // namespace gpuwhy::ingest
