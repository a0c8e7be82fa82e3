#pragma once

#include "store/block.h"
#include "store/history/folder.h"

namespace gpuwhy::store {

// Appends blocks to a history's open segment, and starts the next when that is long enough.
class SegmentWriter {
 public:
  // It never appends to a segment of an earlier writer.
  explicit SegmentWriter(HistoryFolder& folder);

  // After a failure the block is lost, and the segment is good up to the one before.
  Result<> append(const EncodedBlock& block, double most_segment_bytes);

  // Waits for the disk. The next block starts a new segment.
  void close();

  // All the segments below this number are closed.
  uint64_t number() const { return number_; }
  int64_t open_bytes() const { return bytes_; }

 private:
  bool belongs_in_the_next(const EncodedBlock& block) const;
  Result<> start(Time time);

  HistoryFolder& folder_;
  uint64_t number_ = 1;
  std::unique_ptr<os::OutputFile> file_;
  Time start_;
  Time last_;
  size_t samples_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace gpuwhy::store
