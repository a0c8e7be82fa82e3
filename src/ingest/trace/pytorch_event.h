#pragma once

#include <rapidjson/reader.h>

#include <array>
#include <string_view>

#include "ingest/trace/trace.h"

namespace gpuwhy::ingest::trace {

// A trace that has been through pandas has "7.0" for 7.
std::optional<int64_t> whole_number_in(std::string_view text);

// One entry of `traceEvents`, filled as RapidJSON parses it. Each text is the value as it is written, or empty.
class PytorchEvent : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, PytorchEvent> {
 public:
  // Whether it is an event with a duration, in one of PyTorch's categories. A damaged one is taken as far as it goes.
  bool add_to(Trace& trace, bool is_whole) const;

  // NOLINTBEGIN(readability-identifier-naming): RapidJSON's names
  bool Key(const char* text, rapidjson::SizeType length, bool /*copy*/) {
    const std::string_view key(text, length);
    target_ = depth_ == 1 ? field_named(key) : depth_ == 2 ? argument_named(key) : nullptr;
    return true;
  }
  bool String(const char* text, rapidjson::SizeType length, bool /*copy*/) {
    if (target_ == nullptr) return true;
    *target_ = {text, length};
    const bool has_next_side =
        target_ == grid_.data() || target_ == &grid_[1] || target_ == block_.data() || target_ == &block_[1];
    target_ = has_next_side ? target_ + 1 : nullptr;
    return true;
  }
  bool RawNumber(const char* text, rapidjson::SizeType length, bool copy) { return String(text, length, copy); }
  bool StartObject() { return ++depth_ <= kDeepest; }
  bool StartArray() { return StartObject(); }
  bool EndObject(rapidjson::SizeType /*members*/) { return --depth_ >= 0; }
  bool EndArray(rapidjson::SizeType elements) { return EndObject(elements); }
  // NOLINTEND(readability-identifier-naming)

  static constexpr int kDeepest = 32;  // the parser recurses

 private:
  using Text = std::string_view;

  Text* field_named(std::string_view key);
  Text* argument_named(std::string_view key);
  void add_device_event(Trace& trace, Nanos start, Nanos end, bool is_kernel) const;
  void add_host_span(Trace& trace, Nanos start, Nanos end, SpanKind kind) const;

  int depth_ = 0;
  Text* target_ = nullptr;
  Text phase_, category_, name_, pid_, tid_, start_, duration_;
  Text device_, correlation_, bytes_, registers_, shared_, call_stack_, collective_, process_group_;
  std::array<Text, 3> grid_, block_;
};

}  // namespace gpuwhy::ingest::trace
