#include "base/safe_text.h"

#include <algorithm>

#include "base/text.h"

namespace gpuwhy::inline base {
namespace {

constexpr char32_t kReplacement = 0xFFFD;

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

// Removes one character, or one broken byte, from the front of `text`.
char32_t take_character(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text.front());
  text.remove_prefix(1);
  if (lead < 0x80) return lead;
  if (lead < 0xC2 || lead > 0xF4) return kReplacement;
  const size_t extra = lead >= 0xF0 ? 3 : lead >= 0xE0 ? 2 : 1;
  if (text.size() < extra || !std::ranges::all_of(text.substr(0, extra), is_continuation)) return kReplacement;
  char32_t code = lead & (0x3FU >> extra);
  for (const char byte : text.substr(0, extra)) code = code << 6 | (static_cast<unsigned char>(byte) & 0x3FU);
  text.remove_prefix(extra);
  const bool overlong = (extra == 2 && code < 0x800) || (extra == 3 && code < 0x10000);
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return overlong || surrogate || code > 0x10FFFF ? kReplacement : code;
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
  const int extra = code >= 0x10000 ? 3 : code >= 0x800 ? 2 : 1;
  out += static_cast<char>((0xFF80U >> extra) | (code >> (6 * extra)));
  for (int i = extra - 1; i >= 0; --i) out += static_cast<char>(0x80U | ((code >> (6 * i)) & 0x3FU));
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

std::string shortened(std::string_view text, size_t width) {
  std::string result = printable(text);
  if (result.size() <= width || character_count(result) <= width) return result;
  std::string_view rest = result;
  for (size_t kept = 0; kept + 3 < width; ++kept) take_character(rest);
  result.resize(result.size() - rest.size());
  return result + "...";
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
