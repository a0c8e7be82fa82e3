#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace gpuwhy::inline base {

using namespace std::chrono_literals;

using Duration = std::chrono::microseconds;
using Time = std::chrono::sys_time<Duration>;

// No time or span in any source may exceed this (about the year 6400), so sums and differences cannot overflow.
inline constexpr Duration kLongestDuration{int64_t{1} << 57};

inline double to_seconds(Duration duration) { return static_cast<double>(duration.count()) / 1e6; }
inline double to_seconds(Time time) { return to_seconds(time.time_since_epoch()); }
Duration from_seconds(double seconds);

// "500ms", "10s", "2m", "1h30m", "7d"; a bare number is seconds.
Result<Duration> parse_duration(std::string_view text);

// "2026-03-01 14:05:09", and the same with a T and milliseconds. Neither names a zone.
std::string format_date_time(Time time);
std::string format_iso(Time time);

}  // namespace gpuwhy::inline base
