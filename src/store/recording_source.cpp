#include "store/recording_source.h"

#include "base/text.h"
#include "base/units.h"

namespace gpuwhy::store {
namespace {

class RecordingSource final : public Source {
 public:
  explicit RecordingSource(std::unique_ptr<os::Input> input) : input_(std::move(input)) {}
  RecordingSource(std::unique_ptr<os::Input> input, const FrameFilter& filter)
      : input_(std::move(input)), filter_(filter), may_be_cut_(true) {}

  Result<> start() {
    const auto found = read_frame();
    if (!found) return fail(found.error());
    if (*found) return {};
    if (highest_version_ > kFormatVersion) return refuse_newer();
    return fail("{} is a recording, but holds no whole, undamaged frame", input_->name());
  }

  SourceInfo info() const override {
    return {SourceKind::Recording, input_->name(), block_.simulated, block_.time_base};
  }

  Result<std::optional<Sample>> next() override {
    while (position_ == block_.samples.size()) {
      const auto found = read_frame();
      if (!found) return fail(found.error());
      if (!*found) return std::nullopt;
    }
    return std::move(block_.samples[position_++]);
  }

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes;
    if (damaged_stretches_ > 0) {
      notes.push_back(
          sprint("Skipped {} of the recording ({} bytes in total, the first at byte {}). That time is left out.",
                 counted(damaged_stretches_, "damaged part"), damaged_bytes_, first_damage_));
    }
    if (cut_ && !may_be_cut_)
      notes.emplace_back(
          "The recording's last frame is incomplete and was left out: its writer was stopped, ran out of space, or is "
          "still writing.");
    return notes;
  }

  std::optional<double> fraction_read() const override { return input_->fraction_read(); }

 private:
  tl::unexpected<Error> refuse_newer() const {
    return fail(
        "{} is in recording format version {}, and this gpuwhy reads up to version {}. Upgrade gpuwhy to open it.",
        input_->name(), highest_version_, kFormatVersion);
  }

  void skip_damage(size_t size) {
    if (damaged_stretches_ == 0) first_damage_ = input_->position();
    if (!std::exchange(in_damage_, true)) ++damaged_stretches_;
    damaged_bytes_ += size;
    input_->consume(size);
  }

  // False at the end.
  Result<bool> read_frame() {
    size_t wanted = kFrameHeaderSize;
    while (true) {
      const auto bytes = input_->peek(wanted);
      if (!bytes) return fail(bytes.error());
      if (bytes->size() < wanted) {
        // A cut frame is the last unless another recording was appended behind it.
        const size_t next = bytes->find(kFrameSignature, 1);
        if (next == std::string_view::npos) {
          cut_ = cut_ || (!bytes->empty() && !in_damage_);
          return false;
        }
        skip_damage(next);
        wanted = kFrameHeaderSize;
        continue;
      }
      FrameScan scan = scan_frame(*bytes, filter_);
      highest_version_ = std::max(highest_version_, scan.version);
      wanted = kFrameHeaderSize;
      switch (scan.outcome) {
        case FrameScan::Outcome::Newer:
          highest_version_ = scan.version;
          return refuse_newer();
        case FrameScan::Outcome::Incomplete:
          wanted = scan.size;
          break;
        case FrameScan::Outcome::Damaged:
          skip_damage(scan.size);
          break;
        case FrameScan::Outcome::Frame:
          input_->consume(scan.size);
          in_damage_ = false;
          block_ = std::move(scan.block);
          position_ = 0;
          return true;
      }
    }
  }

  std::unique_ptr<os::Input> input_;
  FrameFilter filter_;
  bool may_be_cut_ = false;
  Block block_;
  size_t position_ = 0;
  uint16_t highest_version_ = 0;
  bool in_damage_ = false;
  bool cut_ = false;
  int damaged_stretches_ = 0;
  uint64_t damaged_bytes_ = 0;
  uint64_t first_damage_ = 0;
};

}  // namespace

bool looks_like_recording(std::string_view first_bytes) { return contains(first_bytes, kFrameSignature); }

Result<std::unique_ptr<Source>> open_recording(std::unique_ptr<os::Input> input) {
  auto source = std::make_unique<RecordingSource>(std::move(input));
  if (auto started = source->start(); !started) return fail(started.error());
  return source;
}

std::unique_ptr<Source> open_segment_file(std::unique_ptr<os::Input> input, const FrameFilter& filter) {
  return std::make_unique<RecordingSource>(std::move(input), filter);
}

}  // namespace gpuwhy::store
