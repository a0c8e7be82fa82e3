#include "base/time.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace gpuwhy::inline base {
namespace {

std::optional<double> seconds_per(std::string_view unit) {
  if (unit == "ms") return 0.001;
  if (unit == "s" || unit == "sec") return 1;
  if (unit == "m" || unit == "min") return 60;
  if (unit == "h") return 3600;
  if (unit == "d") return 86400;
  return std::nullopt;
}

std::string format_civil(Time time, char separator) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date{day};
  const auto second = std::chrono::floor<std::chrono::seconds>(time - day).count();
  return sprint("{:04}-{:02}-{:02}{}{:02}:{:02}:{:02}", static_cast<int>(date.year()),
                static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), separator, second / 3600,
                second / 60 % 60, second % 60);
}

}  // namespace

Duration from_seconds(double seconds) {
  const double longest = to_seconds(kLongestDuration);
  return Duration{std::llround(std::clamp(seconds, -longest, longest) * 1e6)};
}

Result<Duration> parse_duration(std::string_view text) {
  std::string_view rest = trim(text);
  if (const auto seconds = parse_number(rest); seconds && *seconds >= 0) return from_seconds(*seconds);
  double total = 0;
  do {
    const auto amount = take_number(rest);
    const size_t unit_size = std::min(rest.find_first_of("0123456789."), rest.size());
    const auto unit = seconds_per(trim(rest.substr(0, unit_size)));
    if (!amount || *amount < 0 || !unit)
      return fail_usage("'{}' is not a duration; write it as 500ms, 10s, 5m or 2h", text);
    total += *amount * *unit;
    rest.remove_prefix(unit_size);
  } while (!rest.empty());
  return from_seconds(total);
}

std::string format_date_time(Time time) { return format_civil(time, ' '); }

std::string format_iso(Time time) {
  const auto fraction = time - std::chrono::floor<std::chrono::seconds>(time);
  return sprint("{}.{:03}", format_civil(time, 'T'), fraction.count() / 1000);
}

}  // namespace gpuwhy::inline base
