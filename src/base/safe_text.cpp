#include "base/safe_text.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace gpuwhy::inline base {
namespace {

constexpr char32_t kReplacement = 0xFFFD;

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

// Removes one character, or one broken one, from the front of `text`.
char32_t take_character(std::string_view& text) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  utf8proc_int32_t code = 0;
  if (const auto size = utf8proc_iterate(bytes, std::ssize(text), &code); size > 0) {
    text.remove_prefix(static_cast<size_t>(size));
    return static_cast<char32_t>(code);
  }
  // A surrogate, or a character in too many bytes, is one flaw. Other broken bytes are a flaw each.
  const size_t size = bytes[0] >= 0xE0 && bytes[0] <= 0xF4 ? static_cast<size_t>(utf8proc_utf8class[bytes[0]]) : 1;
  const bool is_whole = size <= text.size() && std::ranges::all_of(text.substr(1, size - 1), is_continuation);
  text.remove_prefix(is_whole ? size : 1);
  return kReplacement;
}

bool steers_the_display(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code <= 0x9F) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

char32_t take_printable(std::string_view& text) {
  const char32_t code = take_character(text);
  if (code == '\t' || code == '\n' || code == '\r') return ' ';
  return steers_the_display(code) ? kReplacement : code;
}

}  // namespace

void append_utf8(std::string& out, char32_t code) {
  if (code < 0x80) {
    out += static_cast<char>(code);
    return;
  }
  std::array<utf8proc_uint8_t, 4> bytes{};
  out.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data()));
}

bool is_plain_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

std::string printable(std::string_view text) {
  if (is_plain_ascii(text)) return std::string(text);
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) append_utf8(result, take_printable(text));
  return result;
}

std::u32string printable_characters(std::string_view text) {
  std::u32string result;
  result.reserve(text.size());
  while (!text.empty()) result += take_printable(text);
  return result;
}

size_t character_count(std::string_view text) { return text.size() - std::ranges::count_if(text, is_continuation); }

std::string_view first_characters(std::string_view text, size_t count) {
  std::string_view rest = text;
  for (; count > 0 && !rest.empty(); --count) take_character(rest);
  return text.substr(0, text.size() - rest.size());
}

std::string_view first_bytes(std::string_view text, size_t bytes) {
  while (bytes > 0 && bytes < text.size() && is_continuation(text[bytes])) --bytes;
  return text.substr(0, bytes);
}

std::string shortened(std::string_view text, size_t width) {
  std::string result = printable(text);
  if (result.size() <= width || character_count(result) <= width) return result;
  return std::string(first_characters(result, std::max<size_t>(width, 3) - 3)) + "...";
}

std::string csv_cell(std::string_view text) {
  std::string cell = printable(text);
  if (trim(cell).find_first_of("=+-@") == 0) cell.insert(0, 1, '\'');
  // Semicolons too: spreadsheets in many locales split on them.
  if (cell.find_first_of(",;\"") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char c : cell) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace gpuwhy::inline base
