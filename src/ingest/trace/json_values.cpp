#include "ingest/trace/json_values.h"

#include "base/text.h"

namespace gpuwhy::ingest::trace {

JsonValues::JsonValues(std::unique_ptr<os::Input> input) : input_(std::move(input)) {
  const std::string_view start = input_->peek(3).value_or("");
  if (start.starts_with("\xEF\xBB\xBF")) {
    input_->consume(3);
  } else if (contains(start.substr(0, 4), std::string_view("\0", 1))) {
    utf16_.emplace(std::move(input_)).split_long_lines();
  }
}

bool JsonValues::append_more() {
  if (utf16_) {
    const auto line = utf16_->next();
    if (!line) error_ = line.error();
    if (!line || !*line) return false;
    buffer_ += (*line)->text;
    return true;
  }
  const auto bytes = input_->peek(1);
  if (!bytes) error_ = bytes.error();
  if (!bytes || bytes->empty()) return false;
  buffer_ += *bytes;
  input_->consume(bytes->size());
  return true;
}

// A value that is no longer than the limit is then whole in the buffer.
void JsonValues::refill() {
  if (has_ended_ || buffer_.size() - at_ >= kLongestValue) return;
  buffer_.erase(0, std::exchange(at_, 0));
  while (!has_ended_ && buffer_.size() < 4 * kLongestValue) has_ended_ = !append_more();
}

char JsonValues::peek() {
  // A file that was being written when its machine stopped may have zeros in it.
  for (refill(); at_ < buffer_.size() && (is_space(buffer_[at_]) || buffer_[at_] == '\0'); refill()) ++at_;
  return buffer_[at_];
}

bool JsonValues::take(char expected) {
  if (peek() != expected) return false;
  ++at_;
  return true;
}

void JsonValues::skip_to_next(char opening, char closing) {
  char before_last = '\0';
  char last = '\0';
  for (char next = peek(); next != '\0'; next = peek()) {
    if (next == opening && last == ',' && (closing == '\0' || before_last == closing)) return;
    before_last = std::exchange(last, next);
    ++at_;
  }
}

}  // namespace gpuwhy::ingest::trace
