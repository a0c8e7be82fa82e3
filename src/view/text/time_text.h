#pragma once

#include <string>

#include "diagnose/window/run.h"

// A stretch of a source has two lengths: the difference of its clock times, and the time that its readings cover. The
// second is less across a gap in a log, and more at the start, where the first reading stands for time before it.
// Beside clock times the length is always the first, and the second is labelled.
namespace gpuwhy::view {

// Then the first reading's span was really watched, and the heading has no clock times.
inline bool is_watched(const SourceInfo& source) {
  return source.kind == SourceKind::Live || source.kind == SourceKind::Demo;
}

// "1:05:09"
std::string offset_phrase(Duration offset);

// Whether a reader would see two lengths. A second is no difference, since clock times are printed to the second.
bool read_differently(double seconds, double other_seconds);

// Where a timeline starts: at the first reading, or up to about a second before it, where that reading's span begins.
Time timeline_start(const diagnose::Run& run);

// With no clock times: "30 s", or "3 h, with readings for 60 s of it"
std::string length_phrase(const diagnose::Run& run);

// For a heading: "30 s from 2025-01-01 10:00:00", or both times and both lengths.
std::string time_phrase(const diagnose::Run& run);

// Empty unless the time before the first reading shows in the totals.
std::string first_reading_note(const diagnose::Run& run);

}  // namespace gpuwhy::view
