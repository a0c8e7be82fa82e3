#pragma once

#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace gpuwhy::ingest {

// The comma, semicolon, tab or bar that a line uses.
char guess_delimiter(std::string_view line);

// Cells without their quotes and the spaces around them. They point into `line`.
void split_cells(std::string_view line, char delimiter, std::vector<std::string_view>& cells);

// The same, faster, for a line with no quotes and exactly as many cells as `cells` has room for; false for any other.
// They keep their padding.
bool split_plain_cells(std::string_view line, char delimiter, std::span<std::string_view> cells);

// Without the spaces around it, no-break ones included.
std::string_view without_padding(std::string_view text);

// The same, faster for what begins, after one space at most, and ends in a visible ASCII character.
inline std::string_view bare(std::string_view cell) {
  const auto is_visible = [](char c) { return c > ' ' && c < 0x7F; };
  if (cell.starts_with(' ')) cell.remove_prefix(1);
  return !cell.empty() && is_visible(cell.front()) && is_visible(cell.back()) ? cell : without_padding(cell);
}

template <typename Word>
Word bytes_at(const char* place) {
  Word word = 0;
  std::memcpy(&word, place, sizeof word);
  return word;
}

struct Quantity {
  double number = 0;
  std::string_view unit;
};

// "81559 MiB", "50,81 W", "81.559". A lone separator before exactly three digits groups thousands if the quantity
// is known to be `whole`, and is the decimal point otherwise.
std::optional<Quantity> parse_quantity(std::string_view cell, bool whole);

}  // namespace gpuwhy::ingest
