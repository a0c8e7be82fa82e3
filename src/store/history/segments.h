#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

// A history is a folder of numbered segments, and their names are its only index. docs/operators/history.md gives the
// layout.
namespace gpuwhy::store {

enum class SegmentForm : uint8_t {
  Open,     // short frames, as they were written
  Packed,   // the same samples in long frames
  Summary,  // a sample a minute
  Count
};

// No segment takes in a block that starts later than this after its own start.
inline constexpr Duration kLongestSegment = 1h;

// Numbers give the order of writing. Times rise within a segment, but a clock may be set back between two.
struct Segment {
  uint64_t number = 0;
  Time start;               // rounded down to a second
  std::optional<Time> end;  // rounded up; not known while it is only open
  std::array<std::string, static_cast<size_t>(SegmentForm::Count)> names;  // empty for a form that it lacks

  const std::string& name(SegmentForm form) const { return names[static_cast<size_t>(form)]; }
  bool has(SegmentForm form) const { return !name(form).empty(); }
};

std::string segment_name(SegmentForm form, uint64_t number, Time start, Time end = {});

// Only for a name that segment_name() could have given.
bool is_segment_name(std::string_view name);

// By number. None is missed, even while its files are being replaced; but a file that is listed may be gone already.
std::vector<Segment> list_segments(const std::string& folder);

}  // namespace gpuwhy::store
