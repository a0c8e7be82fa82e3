#pragma once

#include <string>
#include <string_view>

// Process names, driver strings and log cells are other people's text. These keep it text wherever it lands.
namespace gpuwhy::inline base {

// Such text is printable as it is, and takes a cell for each byte.
bool is_plain_ascii(std::string_view text);

// Valid UTF-8 on one line: control characters, direction overrides and broken bytes become U+FFFD, and tabs and
// line ends become spaces.
std::string printable(std::string_view text);

// The characters of printable().
std::u32string printable_characters(std::string_view text);

// printable(), cut to at most `width` characters with "..." at the end.
std::string shortened(std::string_view text, size_t width);

// One CSV cell that no spreadsheet takes for a formula.
std::string csv_cell(std::string_view text);

// Characters in valid UTF-8.
size_t character_count(std::string_view text);

// The start of valid UTF-8, which never ends in the middle of a character.
std::string_view first_characters(std::string_view text, size_t count);
std::string_view first_bytes(std::string_view text, size_t bytes);

void append_utf8(std::string& out, char32_t code);

}  // namespace gpuwhy::inline base
