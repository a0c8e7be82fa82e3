#include "store/history/packed_file.h"

#include "store/frame.h"

namespace gpuwhy::store {
namespace {

// A reader holds a whole frame, at about 40 bytes an item, and may be `serve` itself.
constexpr size_t kMostFrameItems = 60'000;

}  // namespace

PackedFile::~PackedFile() {
  if (draft_) folder_.discard_draft();
}

Result<> PackedFile::add(const Sample& sample) {
  encoder_.add(sample);
  return encoder_.items() >= kMostFrameItems ? flush() : Result<>();
}

Result<> PackedFile::flush() {
  if (!draft_) {
    auto draft = folder_.create_draft();
    if (!draft) return fail(draft.error());
    draft_ = std::move(*draft);
  }
  if (encoder_.empty()) return {};
  return frame_of(encoder_.take(), Packing::Tight).and_then([&](const std::string& frame) {
    return draft_->write(frame);
  });
}

Result<> PackedFile::publish(const std::string& name) {
  auto published = flush().and_then([&] { return folder_.publish_draft(*draft_, name); });
  if (published) draft_.reset();
  return published;
}

}  // namespace gpuwhy::store
