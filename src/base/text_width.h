#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Widths in a terminal's columns. They come from utf8proc's tables, and so do not depend on any installed locale.
namespace gpuwhy::inline base {

// Of a printable character: 0 for a combining mark, 2 for a wide one.
int columns_of(char32_t code);

// Of the text once it is made printable().
int columns_of(std::string_view text);

// What to do with a word that is longer than a line.
enum class LongWords : uint8_t { Overflow, Split };

// Printable lines of at most `width` columns, with a space between words.
std::vector<std::string> wrap_words(const std::vector<std::string_view>& words, int width, LongWords long_words);

}  // namespace gpuwhy::inline base
