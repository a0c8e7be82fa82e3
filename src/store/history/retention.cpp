#include "store/history/retention.h"

#include <algorithm>

#include "store/history/folder.h"
#include "store/history/segments.h"

namespace gpuwhy::store {
namespace {

// The files of one kind, oldest first, and how many of them have been removed.
class Pile {
 public:
  explicit Pile(const HistoryFolder& folder) : folder_(folder) {}

  void keep_or_remove(const std::string& name, bool keep) {
    if (name.empty()) return;
    if (keep) {
      bytes_ += files_.emplace_back(&name, folder_.inspect(name)).second;
    } else {
      folder_.remove(name);
    }
  }

  void remove_the_oldest() {
    const auto& [name, size] = files_[removed_++];
    folder_.remove(*name);
    bytes_ -= size;
  }

  int64_t bytes() const { return bytes_; }

 private:
  const HistoryFolder& folder_;
  std::vector<std::pair<const std::string*, int64_t>> files_;
  size_t removed_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace

int64_t expire(const HistoryFolder& folder, uint64_t open_number, const Retention& retention, std::optional<Time> now) {
  using enum SegmentForm;
  const std::vector<Segment> segments = list_segments(folder.path());
  Pile detail(folder);
  Pile summaries(folder);
  for (const Segment& segment : segments) {
    if (segment.number >= open_number) {
      if (segment.has(Open)) folder.inspect(segment.name(Open));
      continue;
    }
    const Duration age = now ? *now - segment.end.value_or(segment.start + kLongestSegment) : Duration::min();
    const bool keep = age <= retention.age;
    for (const SegmentForm form : {Open, Packed})
      detail.keep_or_remove(segment.name(form), keep && (age <= retention.full_detail || !segment.has(Summary)));
    summaries.keep_or_remove(segment.name(Summary), keep);
  }
  // Detail goes first, since its summaries stay. But last night's detail is worth more than last month's summaries.
  const auto room = static_cast<int64_t>(std::clamp(retention.bytes - retention.most_segment_bytes(), 0.0, 0x1p62));
  while (detail.bytes() + summaries.bytes() > room)
    (summaries.bytes() > room / 2 ? summaries : detail).remove_the_oldest();
  return detail.bytes() + summaries.bytes();
}

}  // namespace gpuwhy::store
