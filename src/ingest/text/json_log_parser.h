#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json_reader.h"
#include "ingest/log_format.h"

namespace gpuwhy::ingest {

// The key that an indented line starts with, if any.
std::string_view leading_json_key(std::string_view line);

// For a tool that writes a JSON object a round, on one line or on many, with or without commas and brackets between.
class JsonLogParser : public LogParser {
 public:
  static constexpr size_t kLargestDocument = size_t{1} << 20;
  static constexpr size_t kDeepest = 32;

  Result<bool> take(const Line& line) final;
  Result<> finish() final;
  std::vector<std::string> notes() const override;

 protected:
  // Whether it is the tool's.
  virtual Result<bool> take_document(const JsonItem& document) = 0;
  virtual void after_last_document() = 0;

 private:
  struct Partial {
    std::string text;
    size_t depth = 0;
    size_t first_line = 0;
  };

  Result<bool> scan(std::string_view text, size_t number);
  Result<bool> close(size_t number);
  void leave_out(const Partial& document);

  Partial open_;
  double left_out_ = 0;
  size_t first_left_out_ = 0;  // its line
};

}  // namespace gpuwhy::ingest
