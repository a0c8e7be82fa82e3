#include "base/text_width.h"

#include <utf8proc.h>

#include "base/safe_text.h"

namespace gpuwhy::inline base {
namespace {

// Latin letters, and the lines, blocks and marks that gpuwhy draws with. Looking these up would bring the library's
// tables into memory, which count against `top`'s budget.
bool is_known_narrow(char32_t code) {
  return code < 0x300 || (code >= U'─' && code <= U'●') || (code >= U'←' && code <= U'↓') || code == U'…';
}

}  // namespace

int columns_of(char32_t code) {
  if (is_known_narrow(code)) return 1;
  // The vowel and final consonant of a decomposed Hangul syllable share the columns of its first letter.
  if (code >= 0x1160 && code <= 0x11FF) return 0;
  const utf8proc_property_t& properties = *utf8proc_get_property(static_cast<utf8proc_int32_t>(code));
  // The library gives spacing marks, such as Devanagari's vowel signs, no column. Terminals give them one.
  return properties.category == UTF8PROC_CATEGORY_MC ? 1 : static_cast<int>(properties.charwidth);
}

int columns_of(std::string_view text) {
  if (is_plain_ascii(text)) return static_cast<int>(text.size());
  int columns = 0;
  for (const char32_t code : printable_characters(text)) columns += columns_of(code);
  return columns;
}

std::vector<std::string> wrap_words(const std::vector<std::string_view>& words, int width, LongWords long_words) {
  std::vector<std::string> lines;
  int used = 0;
  const auto start_line = [&] {
    lines.emplace_back();
    used = 0;
  };
  for (const std::string_view word : words) {
    if (lines.empty() || used + 1 + columns_of(word) > width) {
      start_line();
    } else {
      lines.back() += ' ';
      ++used;
    }
    for (const char32_t code : printable_characters(word)) {
      const int columns = columns_of(code);
      if (long_words == LongWords::Split && used > 0 && used + columns > width) start_line();
      append_utf8(lines.back(), code);
      used += columns;
    }
  }
  return lines;
}

}  // namespace gpuwhy::inline base
