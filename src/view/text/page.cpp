#include "view/text/page.h"

#include <algorithm>
#include <array>
#include <climits>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/text_width.h"

namespace gpuwhy::view {
namespace {

constexpr size_t kLongestLine = 120;  // of prose
constexpr size_t kAsideColumn = 96;   // where it ends, unless the terminal is narrower

size_t width_of(std::string_view text) { return static_cast<size_t>(columns_of(text)); }

}  // namespace

std::string Page::clean(std::string_view text) const {
  return display_.unicode ? printable(text) : replaced(replaced(printable(text), "°", ""), "·", "-");
}

void Page::put(std::string_view clean_text, Tone tone) {
  constexpr std::array kEscapes{"", "\x1b[1m", "\x1b[2m", "\x1b[1;32m", "\x1b[1;33m", "\x1b[1;31m"};
  const bool styled = display_.colour && tone != Tone::Plain && !trim(clean_text).empty();
  if (styled) text_ += kEscapes[static_cast<size_t>(tone)];
  text_ += clean_text;
  if (styled) text_ += "\x1b[0m";
}

void Page::paragraph(const Cell& lead, const Cell& body, const Cell& aside) {
  const size_t indent = width_of(lead.text);
  const size_t width = display_.width ? std::min(*display_.width, kLongestLine) : INT_MAX;
  const int room = static_cast<int>(width > indent + 20 ? width - indent - 1 : 20);
  // A long option stays whole, so that it can be copied.
  const std::vector<std::string> lines = wrap_words(split(clean(body.text), ' '), room, LongWords::Overflow);
  put(clean(lead.text), lead.tone);
  for (const std::string& line : lines) {
    if (&line != &lines.front()) text_.append("\n").append(indent, ' ');
    put(line, body.tone);
  }
  if (!aside.text.empty()) {
    size_t column = indent + width_of(lines.back());
    if (column + 2 + aside.text.size() >= width) {
      text_ += '\n';
      column = 0;
    }
    const size_t start = std::max(std::min(kAsideColumn, width - 1) - aside.text.size(), column + 2);
    text_.append(start - column, ' ');
    put(clean(aside.text), aside.tone);
  }
  text_ += '\n';
}

void Page::table(const std::vector<std::vector<Cell>>& rows, size_t indent) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(clean(row[i].text)));
  }
  for (const auto& row : rows) {
    size_t column = indent;
    size_t padding = indent;
    for (size_t i = 0; i < row.size(); ++i) {
      std::string text = clean(row[i].text);
      if (i + 1 == row.size() && display_.width)
        text = shortened(text, std::max(*display_.width, column + 24) - column - 1);
      if (!text.empty()) text_.append(std::exchange(padding, 0), ' ');
      put(text, row[i].tone);
      if (widths[i] == 0) continue;
      padding += widths[i] + 2 - width_of(text);
      column += widths[i] + 2;
    }
    text_ += '\n';
  }
}

}  // namespace gpuwhy::view
