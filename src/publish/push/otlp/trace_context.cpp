#include "publish/push/otlp/trace_context.h"

#include <random>

#include "base/sprint.h"
#include "base/text.h"

namespace gpuwhy::publish::otlp {
namespace {

constexpr size_t kTraceIdBytes = 16;
constexpr size_t kSpanIdBytes = 8;

std::optional<std::string> from_hex(std::string_view text, size_t bytes) {
  if (text.size() != 2 * bytes || text.find_first_not_of("0123456789abcdef") != std::string_view::npos)
    return std::nullopt;
  std::string raw;
  for (size_t i = 0; i < text.size(); i += 2) raw += static_cast<char>(*parse_integer(text.substr(i, 2), 16));
  return raw;
}

std::string to_hex(std::string_view raw) {
  std::string text;
  for (const char byte : raw) text += sprint("{:02x}", static_cast<uint8_t>(byte));
  return text;
}

bool is_id(const std::optional<std::string>& raw) { return raw && raw->find_first_not_of('\0') != std::string::npos; }

std::string random_id(size_t bytes) {
  std::random_device random;
  std::string raw(bytes, '\0');
  for (char& byte : raw) byte = static_cast<char>(random());
  return raw;
}

}  // namespace

std::optional<TraceContext> TraceContext::parse(std::string_view traceparent) {
  const auto parts = split(trim(traceparent), '-');
  // Only a later version may have more parts.
  if (parts.size() < 4 || !from_hex(parts[0], 1) || parts[0] == "ff" || (parts[0] == "00" && parts.size() > 4))
    return std::nullopt;
  const auto trace = from_hex(parts[1], kTraceIdBytes);
  const auto span = from_hex(parts[2], kSpanIdBytes);
  const auto flags = from_hex(parts[3], 1);
  if (!is_id(trace) || !is_id(span) || !flags) return std::nullopt;
  return TraceContext{*trace, *span, (flags->front() & 1) != 0};
}

TraceContext TraceContext::new_trace() { return {random_id(kTraceIdBytes), random_id(kSpanIdBytes)}; }

TraceContext TraceContext::new_child() const { return {trace_id, random_id(kSpanIdBytes), sampled}; }

std::string TraceContext::traceparent() const {
  return sprint("00-{}-{}-{}", to_hex(trace_id), to_hex(span_id), sampled ? "01" : "00");
}

}  // namespace gpuwhy::publish::otlp
