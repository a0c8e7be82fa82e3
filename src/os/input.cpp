#include "os/input.h"

#include <utility>

namespace gpuwhy::os {

std::unique_ptr<Input> Input::from_bytes(std::string name, std::string bytes) {
  auto input = std::make_unique<Input>(std::move(name), nullptr);
  input->buffer_ = std::move(bytes);
  input->ended_ = true;
  return input;
}

Result<std::string_view> Input::peek(size_t size) {
  constexpr size_t kChunk = size_t{1} << 16;
  while (!ended_ && buffer_.size() - start_ < size) {
    buffer_.erase(0, std::exchange(start_, 0));
    const size_t filled = buffer_.size();
    buffer_.resize(filled + kChunk);
    const auto got = stream_->read(buffer_.data() + filled, kChunk);
    buffer_.resize(filled + got.value_or(0));
    if (!got) return fail(got.error());
    ended_ = *got == 0;
  }
  return std::string_view(buffer_).substr(start_);
}

void Input::consume(size_t size) {
  start_ += size;
  position_ += size;
}

// What has been read of the stream, less the part of that which is still in the buffer.
std::optional<double> Input::fraction_read() const {
  const auto of_stream = stream_ ? stream_->fraction_read() : std::nullopt;
  const uint64_t received = position_ + (buffer_.size() - start_);
  if (!of_stream || received == 0) return of_stream;
  return *of_stream * static_cast<double>(position_) / static_cast<double>(received);
}

}  // namespace gpuwhy::os
