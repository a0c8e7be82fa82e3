#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/text_width.h"

namespace gpuwhy::inline base {

enum class Ink : uint8_t { Plain, Faint, Good, Warning, Critical, Accent };

struct Style {
  Ink ink = Ink::Plain;
  bool bold = false;
  bool reverse = false;

  bool operator==(const Style&) const = default;
};

// A rectangle of cells. Each take_ cuts a piece off it, and gives less than was asked for if there is no more.
struct Area {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;

  Area take_top(int rows = 1) {
    rows = std::clamp(rows, 0, height);
    y += rows;
    height -= rows;
    return {x, y - rows, width, rows};
  }
  Area take_bottom(int rows = 1) {
    rows = std::clamp(rows, 0, height);
    height -= rows;
    return {x, y + height, width, rows};
  }
  Area take_left(int columns) {
    columns = std::clamp(columns, 0, width);
    x += columns;
    width -= columns;
    return {x - columns, y, columns, height};
  }
  Area take_right(int columns) {
    columns = std::clamp(columns, 0, width);
    width -= columns;
    return {x + width, y, columns, height};
  }
  bool holds(int column, int row) const { return column >= x && column < x + width && row >= y && row < y + height; }
};

struct Glyph {
  char32_t code = ' ';  // 0 in the second cell of a wide character
  char32_t accent = 0;  // a combining mark on it
  Style style;

  bool operator==(const Glyph&) const = default;
};

// A screen's worth of characters. Whatever goes in is made printable first, so no text can steer the terminal.
class Grid {
 public:
  // Without `unicode`, every character becomes one of ASCII.
  Grid(int width, int height, bool unicode);

  Area area() const { return {0, 0, width_, height_}; }
  const Glyph& at(int x, int y) const { return glyphs_[index(x, y)]; }

  // Each writes in the first row of `line`, cut to fit with an ellipsis, and returns what is left of it.
  Area put(Area line, std::string_view text, Style style = {});
  Area put_right(Area line, std::string_view text, Style style = {});

  // One narrow character of our own, many times.
  void fill(Area area, char32_t code, Style style = {});
  void highlight(Area area);

  // Lines with no styles and no trailing spaces.
  std::string text() const;

 private:
  size_t index(int x, int y) const { return static_cast<size_t>(y) * width_ + x; }
  std::span<Glyph> overwrite(int x, int y, int count);  // the cells, for the caller to fill
  void set(int x, int y, char32_t code, Style style);

  int width_;
  int height_;
  bool unicode_;
  std::vector<Glyph> glyphs_;
};

}  // namespace gpuwhy::inline base
