#include "store/unpack.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "os/signals.h"

namespace gpuwhy::store {
namespace {

constexpr std::string_view kGzipSignature = "\x1F\x8B";
constexpr std::string_view kZstdSignature = "\x28\xB5\x2F\xFD";
constexpr std::string_view kPzstdSignature = "\x50\x2A\x4D\x18";  // a frame to be skipped
constexpr int kLargestWindowLog = 27;                             // 128 MiB, as `zstd --long` uses

struct Step {
  size_t used = 0;
  size_t made = 0;
  bool at_frame_end = false;
  std::string problem;
};

class Codec {
 public:
  Codec() = default;
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  virtual ~Codec() = default;

  virtual Step step(std::string_view packed, char* destination, size_t room) = 0;
};

class Gzip final : public Codec {
 public:
  Gzip() { inflateInit2(&stream_, MAX_WBITS + 16); }
  ~Gzip() override { inflateEnd(&stream_); }

  Step step(std::string_view packed, char* destination, size_t room) override {
    packed = packed.substr(0, size_t{1} << 30);
    stream_.next_in = reinterpret_cast<const Bytef*>(packed.data());
    stream_.avail_in = static_cast<uInt>(packed.size());
    stream_.next_out = reinterpret_cast<Bytef*>(destination);
    stream_.avail_out = static_cast<uInt>(room);
    const int result = inflate(&stream_, Z_NO_FLUSH);
    Step done{packed.size() - stream_.avail_in, room - stream_.avail_out, result == Z_STREAM_END};
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
      done.problem = stream_.msg != nullptr ? stream_.msg : "bad data";
    if (done.at_frame_end) inflateReset(&stream_);  // files may have been joined
    return done;
  }

 private:
  z_stream stream_{};
};

class Zstd final : public Codec {
 public:
  Zstd() { ZSTD_DCtx_setParameter(context_, ZSTD_d_windowLogMax, kLargestWindowLog); }
  ~Zstd() override { ZSTD_freeDCtx(context_); }

  Step step(std::string_view packed, char* destination, size_t room) override {
    ZSTD_inBuffer in{packed.data(), packed.size(), 0};
    ZSTD_outBuffer out{destination, room, 0};
    const size_t result = ZSTD_decompressStream(context_, &out, &in);
    Step done{in.pos, out.pos, result == 0};
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge) {
      done.problem = "a frame needs more than 128 MiB; unpack it with zstd -d --long=31";
    } else if (ZSTD_isError(result) != 0) {
      done.problem = ZSTD_getErrorName(result);
    }
    return done;
  }

 private:
  ZSTD_DCtx* context_ = ZSTD_createDCtx();
};

class Unpacked final : public os::ByteStream {
 public:
  Unpacked(std::unique_ptr<os::Input> packed, std::unique_ptr<Codec> codec)
      : packed_(std::move(packed)), codec_(std::move(codec)) {}

  Result<size_t> read(char* destination, size_t room) override {
    while (problem_.empty() && !os::stop_requested()) {
      // After filling the room, the codec may have more without being given any.
      const auto bytes = packed_->peek(may_have_more_ ? 0 : 1);
      if (!bytes) return fail(bytes.error());
      if (bytes->empty() && !may_have_more_) {
        if (!at_frame_end_ && !os::stop_requested()) problem_ = "it is cut short";
        break;
      }
      Step step = codec_->step(*bytes, destination, room);
      unread_ = bytes->size() - step.used;
      packed_->consume(step.used);
      if (step.used + step.made > 0) at_frame_end_ = step.at_frame_end;
      may_have_more_ = step.made == room;
      problem_ = std::move(step.problem);
      made_any_ = made_any_ || step.made > 0;
      if (step.made > 0) return step.made;
    }
    if (!made_any_ && !problem_.empty()) return fail("{} cannot be unpacked: {}", packed_->name(), problem_);
    return 0;
  }

  bool is_dry() const override { return !may_have_more_ && unread_ == 0 && packed_->is_dry(); }
  std::optional<double> fraction_read() const override { return packed_->fraction_read(); }

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes = packed_->stream() ? packed_->stream()->notes() : std::vector<std::string>{};
    if (!problem_.empty()) notes.push_back(sprint("{} could be unpacked only in part: {}.", packed_->name(), problem_));
    return notes;
  }

 private:
  std::unique_ptr<os::Input> packed_;
  std::unique_ptr<Codec> codec_;
  size_t unread_ = 0;
  bool may_have_more_ = false;
  bool at_frame_end_ = false;
  bool made_any_ = false;
  std::string problem_;
};

}  // namespace

bool is_packed(std::string_view start) {
  return start.starts_with(kGzipSignature) || start.starts_with(kZstdSignature) || start.starts_with(kPzstdSignature);
}

Result<std::unique_ptr<os::Input>> unpack(std::unique_ptr<os::Input> packed) {
  const auto start = packed->peek(kGzipSignature.size());
  if (!start) return fail(start.error());
  auto codec =
      start->starts_with(kGzipSignature) ? std::unique_ptr<Codec>(std::make_unique<Gzip>()) : std::make_unique<Zstd>();
  std::string name = packed->name();
  return std::make_unique<os::Input>(std::move(name), std::make_unique<Unpacked>(std::move(packed), std::move(codec)));
}

}  // namespace gpuwhy::store
