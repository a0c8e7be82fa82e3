#include "view/text/time_text.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/units.h"

namespace gpuwhy::view {
namespace {

constexpr double kAboutASecond = 1.5;

// The time before the first reading that it stands for. It is 0 where times count from the start.
double lead_seconds(const diagnose::Run& run) { return run.span_seconds - to_seconds(run.end - run.start); }

bool has_a_long_lead(const diagnose::Run& run) {
  return run.end > run.start && read_differently(run.seconds, run.seconds - lead_seconds(run));
}

bool has_gaps(const diagnose::Run& run) {
  constexpr double kLeastGap = 0.01;  // of the span
  const double span = run.span_seconds;
  return run.seconds > 0 && run.seconds < (1 - kLeastGap) * span && human_duration(run.seconds) != human_duration(span);
}

}  // namespace

std::string offset_phrase(Duration offset) {
  const int64_t seconds = std::llround(std::max(0.0, to_seconds(offset)));
  return sprint("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

bool read_differently(double seconds, double other_seconds) {
  return std::abs(seconds - other_seconds) > kAboutASecond && human_duration(seconds) != human_duration(other_seconds);
}

Time timeline_start(const diagnose::Run& run) {
  return lead_seconds(run) > kAboutASecond ? run.start : run.start - from_seconds(lead_seconds(run));
}

std::string length_phrase(const diagnose::Run& run) {
  const std::string covered = human_duration(run.seconds);
  return has_gaps(run) ? sprint("{}, with readings for {} of it", human_duration(run.span_seconds), covered) : covered;
}

std::string time_phrase(const diagnose::Run& run) {
  if (run.time_base == TimeBase::Relative) return length_phrase(run);
  const std::string covered = human_duration(run.seconds);
  if (!has_gaps(run) && !has_a_long_lead(run)) return sprint("{} from {}", covered, run.when(run.start));
  return sprint(
      "{} to {} ({}{})", run.when(run.start), run.when(run.end), human_duration(to_seconds(run.end - run.start)),
      has_a_long_lead(run) ? "; the readings cover " + covered : sprint(", with readings for {} of it", covered));
}

std::string first_reading_note(const diagnose::Run& run) {
  if (!has_a_long_lead(run)) return "";
  return sprint("The first reading stands for the {} before it, and the totals include that time.",
                human_duration(lead_seconds(run)));
}

}  // namespace gpuwhy::view
