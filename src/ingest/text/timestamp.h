#pragma once

#include <optional>
#include <string_view>

#include <string>
#include "base/time.h"
#include "ingest/log_options.h"

namespace gpuwhy::ingest {

struct Timestamp {
  Time time;
  bool zoned = false;     // the time is UTC; otherwise it is as written
  bool relative = false;  // it has no date, and counts from some start of its own
};

// Reads a date and time as nvidia-smi, date(1), ISO 8601 and spreadsheets write them.
class TimestampParser {
 public:
  explicit TimestampParser(DateOrder order = DateOrder::Unknown) : order_(order) {}

  // Also takes Unix time in seconds, milliseconds, microseconds or nanoseconds.
  std::optional<Timestamp> parse(std::string_view text);

  // Whether some text was refused only because it could be day/month or month/day.
  bool met_ambiguous_date() const { return ambiguous_; }

 private:
  std::optional<Timestamp> parse_anew(std::string_view text);

  std::string minute_text_;  // "2026/03/01 14:05:" of the last time that was written so
  Time minute_;
  DateOrder order_;  // learned from the first date that settles it
  bool ambiguous_ = false;
};

}  // namespace gpuwhy::ingest
