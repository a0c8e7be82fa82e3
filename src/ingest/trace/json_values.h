#pragma once

#include <rapidjson/reader.h>

#include <string>
#include <string_view>

#include "ingest/text/line_reader.h"
#include "os/input.h"

namespace gpuwhy::ingest::trace {

// A JSON document of any size, taken one value at a time. RapidJSON parses each value; what is between them is left to
// the caller, which can therefore go on after a value that is damaged. PyTorch has often written such values.
class JsonValues {
 public:
  static constexpr size_t kLongestValue = size_t{1} << 20;  // bytes; a longer one may count as damaged

  explicit JsonValues(std::unique_ptr<os::Input> input);

  // The next character that is no space, without taking it. '\0' at the end.
  char peek();
  bool take(char expected);

  // Numbers come as RawNumber(), and texts last until the next call. On failure it stops where the value went wrong.
  template <typename Handler>
  bool parse(Handler& handler) {
    using namespace rapidjson;
    peek();
    InsituStringStream stream(&buffer_[at_]);
    const bool is_whole = !reader_.Parse < kParseInsituFlag | kParseStopWhenDoneFlag |
                          kParseNumbersAsStringsFlag > (stream, handler).IsError();
    at_ = std::min(at_ + std::max<size_t>(stream.Tell(), 1), buffer_.size());
    return is_whole;
  }

  // It moves nothing, so texts stay valid.
  bool is_at_end() const { return has_ended_ && at_ == buffer_.size(); }

  // Moves to the next `opening` that follows a comma, which itself follows `closing` unless that is '\0'.
  void skip_to_next(char opening, char closing = '\0');

  // Set if the file could not be read to its end.
  const std::optional<Error>& error() const { return error_; }

 private:
  void refill();
  bool append_more();

  std::unique_ptr<os::Input> input_;
  std::optional<LineReader> utf16_;  // in its place
  std::string buffer_;
  size_t at_ = 0;
  bool has_ended_ = false;
  std::optional<Error> error_;
  rapidjson::Reader reader_;
};

}  // namespace gpuwhy::ingest::trace
