#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "os/file.h"

namespace gpuwhy::os {

// Where an Input's bytes come from.
class ByteStream {
 public:
  virtual ~ByteStream() = default;

  // Waits for at least one byte. 0 at the end, or once the user has asked to stop.
  virtual Result<size_t> read(char* destination, size_t room) = 0;

  // Whether read() would have to wait for a writer.
  virtual bool is_dry() const = 0;

  // Nothing if it has no known end.
  virtual std::optional<double> fraction_read() const = 0;

  virtual std::vector<std::string> notes() const { return {}; }
};

// How to go on at the end of a file that is still being written.
struct Follow {
  std::optional<Duration> length;  // none: until the user asks to stop
};

// A buffered stream of bytes that can be looked at before it is consumed, so that a format can be told from a pipe.
class Input {
 public:
  Input(std::string name, std::unique_ptr<ByteStream> stream) : name_(std::move(name)), stream_(std::move(stream)) {}

  // "-" is standard input.
  static Result<std::unique_ptr<Input>> open(const std::string& path, std::optional<Follow> follow = std::nullopt);
  // A request to stop does not end this one. It is for a plain file that `run` reads after its job has ended.
  static Result<std::unique_ptr<Input>> open_to_its_end(const std::string& path);
  static std::unique_ptr<Input> from_bytes(std::string name, std::string bytes);

  const std::string& name() const { return name_; }

  // All that is buffered, after reading until that is `size` bytes, the stream ends, or the user asks to stop.
  // The view lasts until the next call.
  Result<std::string_view> peek(size_t size);
  void consume(size_t size);

  // Whether peek() would have to wait for more than it has.
  bool is_dry() const { return !ended_ && stream_->is_dry(); }

  uint64_t position() const { return position_; }
  std::optional<double> fraction_read() const;

  // For its notes, which may be wanted after this has been used up.
  std::shared_ptr<const ByteStream> stream() const { return stream_; }

 private:
  std::string name_;
  std::shared_ptr<ByteStream> stream_;  // null if all its bytes were given
  bool ended_ = false;
  std::string buffer_;
  size_t start_ = 0;
  uint64_t position_ = 0;
};

}  // namespace gpuwhy::os
