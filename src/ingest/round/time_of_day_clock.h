#pragma once

#include <optional>
#include <string_view>

#include "base/time.h"

namespace gpuwhy::ingest {

struct TimeOfDay {
  Duration time{};
  Duration cycle{};  // after which it starts again from zero
};

// "06:14:46.000", or the "14:46.0" that Excel makes of it.
std::optional<TimeOfDay> parse_time_of_day(std::string_view text);

// Gives the length of each round in a log that has times but no dates.
class TimeOfDayClock {
 public:
  // Nothing for the first. A gap, or a clock that was set back, counts as one usual step.
  std::optional<Duration> advance(const TimeOfDay& now);

  // The step from the last round to `next`.
  std::optional<Duration> step_to(const TimeOfDay& next) const;

  // How many gaps and jumps back there were.
  int breaks() const { return breaks_; }

 private:
  std::optional<Duration> last_;
  Duration last_step_{};  // as written
  std::optional<Duration> usual_;
  int breaks_ = 0;
};

}  // namespace gpuwhy::ingest
