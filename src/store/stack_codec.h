#pragma once

#include <map>
#include <protozero/pbf_writer.hpp>

#include "model/profile/profile.h"
#include "store/fields.h"

// Python stacks in a block. Each frame and each stack is written once, and samples refer to them by position.
namespace gpuwhy::store {

class StackEncoder {
 public:
  // A Track.stacks message.
  std::string encode(const Stacks& stacks, int64_t position, Time sample_time);

  // The frames and stacks that those refer to.
  void add_tables(protozero::pbf_writer& block) const;

 private:
  uint64_t position_of(const Stack& stack);

  std::map<uint64_t, uint64_t> frames_;  // positions, by hash
  std::map<uint64_t, uint64_t> stacks_;
  std::vector<std::pair<uint32_t, std::string>> tables_;  // the block's fields
};

// It throws on bad bytes, as Fields does.
class StackDecoder {
 public:
  explicit StackDecoder(const Fields& block);

  Stacks decode(const Fields& fields, Time sample_time);

 private:
  std::vector<StackPtr> stacks_;
  size_t samples_ = 0;
};

std::string encode_frame(const Frame& frame);
FramePtr decode_frame(const Fields& fields);

std::string encode_hot_spot(const HotSpot& spot);

// Nothing if a later release wrote one that this one does not know.
std::optional<HotSpot> decode_hot_spot(const Fields& fields);

}  // namespace gpuwhy::store
