#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "model/source.h"

namespace gpuwhy::store {

// Some consecutive samples, with all that is needed to understand them. docs/reference/recording.proto gives the
// encoding.
struct Block {
  std::vector<Sample> samples;
  bool simulated = false;
  TimeBase time_base = TimeBase::Utc;
};

struct EncodedBlock {
  std::string bytes;
  Time start;  // of the time that its first sample stands for
  Time first;  // that sample's own time
  Time last;
  size_t samples = 0;
};

// Builds a block a sample at a time, in a few bytes a reading.
class BlockEncoder {
 public:
  BlockEncoder(bool simulated, TimeBase time_base);
  ~BlockEncoder();

  void add(const Sample& sample);

  bool empty() const;
  size_t items() const;  // samples, observations, readings and events together
  Time first() const;
  Time last() const;

  // Hands over the block so far, and starts the next.
  EncodedBlock take();

 private:
  struct Parts;

  bool simulated_;
  TimeBase time_base_;
  std::unique_ptr<Parts> parts_;
};

std::string encode_block(const Block& block);

// Gives back the same readings, grouped by metric within each observation. Safe on any bytes.
Result<Block> decode_block(std::string_view bytes);

// Much faster: only the GPUs, with no readings, and of their summaries only the usage.
Result<Block> decode_usage(std::string_view bytes);

}  // namespace gpuwhy::store
