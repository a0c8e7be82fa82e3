#include "base/grid.h"

#include "base/safe_text.h"

namespace gpuwhy::inline base {
namespace {

char32_t as_ascii(char32_t code) {
  constexpr std::u32string_view kOurs = U"▁▂▃▄▅▆▇█━─│└├┌┐┘…·°×▲▼▶●←→↑↓";
  constexpr std::string_view kAscii = "_.--==###-|`|+++~- x^v>o<>^v";
  static_assert(kOurs.size() == kAscii.size());
  if (code < 0x7F) return code;
  const size_t found = kOurs.find(code);
  return found == std::u32string_view::npos ? U'?' : static_cast<char32_t>(kAscii[found]);
}

}  // namespace

Grid::Grid(int width, int height, bool unicode)
    : width_(width), height_(height), unicode_(unicode), glyphs_(static_cast<size_t>(width) * height) {}

std::span<Glyph> Grid::overwrite(int x, int y, int count) {
  if (count <= 0) return {};
  // The other half of a wide character at either end must go too.
  if (x > 0 && at(x, y).code == 0) glyphs_[index(x - 1, y)] = {};
  if (x + count < width_ && at(x + count, y).code == 0) glyphs_[index(x + count, y)] = {};
  return std::span(glyphs_).subspan(index(x, y), count);
}

void Grid::set(int x, int y, char32_t code, Style style) {
  overwrite(x, y, 1).front() = {unicode_ ? code : as_ascii(code), 0, style};
}

Area Grid::put(Area line, std::string_view text, Style style) {
  if (line.height <= 0 || line.width <= 0) return line;
  if (std::ssize(text) <= line.width && is_plain_ascii(text)) {
    const Area used = line.take_left(static_cast<int>(text.size()));
    std::ranges::transform(text, overwrite(used.x, used.y, used.width).begin(),
                           [&](char c) { return Glyph{static_cast<char32_t>(c), 0, style}; });
    return line;
  }
  const bool cut = columns_of(text) > line.width;
  const int end = line.x + line.width - (cut ? 1 : 0);
  int x = line.x;
  int previous = -1;
  for (const char32_t code : printable_characters(text)) {
    const int width = columns_of(code);
    if (width == 0 && previous >= 0 && unicode_) glyphs_[index(previous, line.y)].accent = code;
    if (width == 0) continue;
    if (x + width > end) break;
    previous = x;
    set(x++, line.y, code, style);
    if (width < 2) continue;
    set(x++, line.y, U'?', style);
    if (unicode_) glyphs_[index(x - 1, line.y)].code = 0;
  }
  if (cut) set(x++, line.y, U'…', style);
  line.take_left(x - line.x);
  return line;
}

Area Grid::put_right(Area line, std::string_view text, Style style) {
  put(line.take_right(columns_of(text)), text, style);
  return line;
}

void Grid::fill(Area area, char32_t code, Style style) {
  const Glyph glyph{unicode_ ? code : as_ascii(code), 0, style};
  for (int y = area.y; y < area.y + area.height; ++y) std::ranges::fill(overwrite(area.x, y, area.width), glyph);
}

void Grid::highlight(Area area) {
  for (int y = area.y; y < area.y + area.height; ++y) {
    for (int x = area.x; x < area.x + area.width; ++x) glyphs_[index(x, y)].style = {.reverse = true};
  }
}

std::string Grid::text() const {
  std::string text;
  for (int y = 0; y < height_; ++y) {
    for (int x = 0; x < width_; ++x) {
      for (const char32_t code : {at(x, y).code, at(x, y).accent}) {
        if (code != 0) append_utf8(text, code);
      }
    }
    while (text.ends_with(' ')) text.pop_back();
    text += '\n';
  }
  return text;
}

}  // namespace gpuwhy::inline base
