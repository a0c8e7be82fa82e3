#pragma once

#include <cstdint>
#include <string_view>

namespace gpuwhy::ingest {

enum class LastValue : uint8_t {
  Whole,
  MayBeCut,  // a bare whole number, which could be the start of a longer one
  Cut,       // "99 %" cut to "9", or "46.19" to "46.1"
};

struct ColumnStyle {
  bool is_percent = false;
  bool has_fixed_decimals = false;
};

// Judges the last cell of a table whose last line has no line end. Such a file has as often been through an editor as
// been cut. `above` is the same column's cell in the row before, or empty.
LastValue judge_last_value(std::string_view cell, std::string_view above, ColumnStyle style);

}  // namespace gpuwhy::ingest
