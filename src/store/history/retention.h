#pragma once

#include <optional>

#include "base/time.h"

namespace gpuwhy::store {

class HistoryFolder;

struct Retention {
  Duration age = 30 * 24h;
  double bytes = 2.0 * (1 << 30);
  Duration full_detail = 48h;  // what is older is kept only as summaries

  // Room is left for an open segment of this size.
  double most_segment_bytes() const { return bytes / 8; }

  bool operator==(const Retention&) const = default;
};

// Removes what is too old or too much from the segments below `open_number`, and gives the size of the rest of them.
// With no `now`, nothing is too old.
int64_t expire(const HistoryFolder& folder, uint64_t open_number, const Retention& retention, std::optional<Time> now);

}  // namespace gpuwhy::store
