#include "collect/python/line_table.h"

#include <optional>

namespace gpuwhy::collect::python {
namespace {

using Line = std::optional<int64_t>;

// Pairs: how far the next line begins, and how many lines on it is.
Line line_in_3_9(std::string_view table, int64_t line, int64_t offset) {
  for (int64_t start = 0; table.size() >= 2; table.remove_prefix(2)) {
    start += static_cast<uint8_t>(table[0]);
    if (start > offset) break;
    line += static_cast<int8_t>(table[1]);
  }
  return line;
}

// Pairs: the length of a range, and how many lines on it is.
Line line_in_3_10(std::string_view table, int64_t line, int64_t offset) {
  constexpr int8_t kNoLine = -128;
  for (int64_t end = 0; table.size() >= 2; table.remove_prefix(2)) {
    const auto step = static_cast<int8_t>(table[1]);
    if (step != kNoLine) line += step;
    end += static_cast<uint8_t>(table[0]);
    if (end > offset) return step != kNoLine ? Line(line) : std::nullopt;
  }
  return std::nullopt;
}

// Six bits to a byte, the lowest first. The lowest of all is the sign.
int64_t signed_varint(std::string_view bytes) {
  int64_t value = 0;
  int shift = 0;
  for (const char byte : bytes.substr(0, 6)) {
    value |= int64_t{byte & 63} << shift;
    shift += 6;
    if ((byte & 64) == 0) break;
  }
  return (value & 1) != 0 ? -(value >> 1) : value >> 1;
}

// Only the first byte of an entry has its top bit set. It holds the entry's form, and how many instructions it covers.
Line line_since_3_11(std::string_view table, int64_t line, int64_t offset) {
  enum : uint8_t { kSameLine = 10, kTwoLinesOn = 12, kNoColumns = 13, kLong = 14, kNoLocation = 15 };
  int64_t end = 0;
  for (size_t i = 0; i < table.size(); ++i) {
    const auto byte = static_cast<uint8_t>(table[i]);
    if ((byte & 128) == 0) continue;
    const int form = byte >> 3 & 15;
    if (form == kNoColumns || form == kLong) line += signed_varint(table.substr(i + 1));
    if (form > kSameLine && form <= kTwoLinesOn) line += form - kSameLine;
    end += int64_t{2} * ((byte & 7) + 1);
    if (end > offset) return form != kNoLocation ? Line(line) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

int line_at(int minor, std::string_view table, int first_line, int64_t offset) {
  const auto read = minor <= 9 ? line_in_3_9 : minor == 10 ? line_in_3_10 : line_since_3_11;
  const int64_t line = offset < 0 ? first_line : read(table, first_line, offset).value_or(0);
  return line > 0 && line <= INT32_MAX ? static_cast<int>(line) : 0;
}

}  // namespace gpuwhy::collect::python
