#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "store/block.h"

// A frame is a fixed header and one compressed block. docs/reference/recording-format.md gives the layout.
namespace gpuwhy::store {

inline constexpr uint16_t kFormatVersion = 1;
inline constexpr size_t kFrameHeaderSize = 40;

// How every frame of every version begins.
inline constexpr std::string_view kFrameSignature{"\x57\x2A\x4D\x18\x20\0\0\0gpuwhy", 14};

// `block` must hold a sample.
Result<std::string> encode_frame(const Block& block);

// Quickest is for frames that will be packed again.
enum class Packing : uint8_t { Quickest, Quick, Tight };
Result<std::string> frame_of(const EncodedBlock& block, Packing packing);

// Frames with no sample from `since` to `until` are passed over without being unpacked.
struct FrameFilter {
  std::optional<Time> since;
  std::optional<Time> until;
  bool only_usage = false;  // see decode_usage()
};

struct FrameScan {
  enum class Outcome {
    Frame,       // `block` came from the first `size` bytes; it is empty if they were passed over
    Incomplete,  // call again with at least `size` bytes
    Damaged,     // the first `size` bytes are no frame
    Newer,       // an intact header of a later format
  };

  Outcome outcome;
  size_t size = 0;
  uint16_t version = 0;  // as the header claims, intact or not; 0 without a header
  Block block;
};

// Looks at the front of `bytes`.
FrameScan scan_frame(std::string_view bytes, const FrameFilter& filter = {});

}  // namespace gpuwhy::store
