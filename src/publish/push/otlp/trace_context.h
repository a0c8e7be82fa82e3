#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpuwhy::publish::otlp {

// A span's place in a trace, as the W3C's `traceparent` gives it. The ids are raw bytes.
struct TraceContext {
  std::string trace_id;
  std::string span_id;
  bool sampled = true;

  static std::optional<TraceContext> parse(std::string_view traceparent);
  static TraceContext new_trace();

  TraceContext new_child() const;
  std::string traceparent() const;
};

}  // namespace gpuwhy::publish::otlp
