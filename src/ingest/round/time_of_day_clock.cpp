#include "ingest/round/time_of_day_clock.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "ingest/round/log_timeline.h"
#include "ingest/text/timestamp.h"

namespace gpuwhy::ingest {
namespace {

// Stands in for the usual step until there is one, so that a first step of over an hour is a gap.
constexpr Duration kSlowestUsualStep = 6min;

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
  const Duration before = std::exchange(last_step_, *step);
  if (*step > now.cycle / 2 || is_gap(*step, std::max(before, usual_.value_or(kSlowestUsualStep)))) {
    ++breaks_;
    return usual_;
  }
  if (*step > 0s) usual_ = step;
  return step;
}

}  // namespace gpuwhy::ingest
