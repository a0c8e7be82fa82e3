#pragma once

#include <memory>

#include "model/source.h"
#include "os/input.h"
#include "store/frame.h"

namespace gpuwhy::store {

// True also if the first frames are damaged.
bool looks_like_recording(std::string_view first_bytes);

// Skips damaged frames and a cut last one, and says so in its notes.
Result<std::unique_ptr<Source>> open_recording(std::unique_ptr<os::Input> input);

// The same for a segment of a history, which may be empty, and may end in a frame that is still being written.
std::unique_ptr<Source> open_segment_file(std::unique_ptr<os::Input> input, const FrameFilter& filter);

}  // namespace gpuwhy::store
