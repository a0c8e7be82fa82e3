#include "view/top/widgets.h"

#include <cmath>

#include "base/sprint.h"
#include "base/text.h"

namespace gpuwhy::view {
namespace {

// Returns the space between columns.
int fit(std::vector<TableColumn>& columns, int width) {
  int gap = 1;
  const auto spare = [&] {
    int left = width + gap;
    for (const TableColumn& column : columns) left -= column.width + gap;
    return left;
  };
  if (spare() >= std::ssize(columns)) gap = 2;
  while (spare() < 0 && columns.size() > 1) columns.erase(std::ranges::min_element(columns, {}, &TableColumn::need));
  int parts = 0;
  for (const TableColumn& column : columns) parts += column.stretch;
  for (TableColumn& column : columns) {
    if (column.stretch == 0 || parts == 0) continue;
    column.width += std::max(spare(), 0) * column.stretch / parts;
    parts -= column.stretch;
  }
  return gap;
}

void put_aligned(Grid& grid, Area cell, const Words& words, bool right) {
  right ? grid.put_right(cell, words.text, words.style) : grid.put(cell, words.text, words.style);
}

// The first of `rows` to show, where there is room for `room`.
size_t first_row_shown(const std::vector<Item>& rows, size_t room, const TopState& state) {
  const auto chosen = static_cast<size_t>(std::ranges::find(rows, state.cursor) - rows.begin());
  if (chosen == rows.size() || rows.size() <= room) return 0;
  // By whole pages, so that rows stay where they are while the cursor moves among them.
  return room == 0 ? chosen : std::min(chosen / room * room, rows.size() - room);
}

}  // namespace

void draw_bar(Grid& grid, Area line, std::optional<double> share, Ink ink) {
  if (!share) return;
  grid.fill(line.take_left(static_cast<int>(std::lround(std::clamp(*share, 0.0, 1.0) * line.width))), U'━', {ink});
  grid.fill(line, U'─', kFaint);
}

void draw_graph(Grid& grid, Area area, const TickValues& values, double full, Ink ink) {
  constexpr int kLevels = 8;
  for (auto value = values.rbegin(); value != values.rend() && area.width > 0; ++value) {
    Area column = area.take_right(1);
    if (std::isnan(*value) || full <= 0) continue;
    // One row stops short of its top, so that the rows of a table stay apart.
    const int most = area.height == 1 ? kLevels - 1 : kLevels * area.height;
    auto level = static_cast<int>(std::lround(std::clamp(*value / full, 0.0, 1.0) * most));
    if (level == 0) grid.fill(column.take_bottom(), U'▁', kFaint);
    for (; level > 0; level -= kLevels) grid.fill(column.take_bottom(), U'▁' + std::min(level, kLevels) - 1, {ink});
  }
}

void draw_heading(Grid& grid, Area line, std::string_view title, std::string_view aside) {
  line = grid.put(line, sprint("{} ", title), kBold);
  if (!aside.empty()) line = grid.put_right(line, sprint(" {}", aside), kFaint);
  grid.fill(line, U'─', kFaint);
}

int draw_table(Screen& screen, Area area, std::vector<TableColumn> columns, const std::vector<Item>& rows,
               const TopState& state) {
  const int gap = fit(columns, area.width);
  Area header = area.take_top();
  for (const TableColumn& column : columns) {
    const Area cell = header.take_left(column.width);
    const bool sorted = column.sort == state.sort;
    put_aligned(screen.grid, cell, {column.title, sorted ? Style{Ink::Accent, true} : kFaint}, column.right);
    if (column.sort) screen.hotspots.push_back({.area = cell, .sort = column.sort});
    header.take_left(gap);
  }
  const int hidden = std::max(static_cast<int>(rows.size()) - area.height, 0);
  for (size_t row = first_row_shown(rows, area.height, state); row < rows.size() && area.height > 0; ++row) {
    const Area line = area.take_top();
    Area rest = line;
    for (const TableColumn& column : columns) {
      const Area cell = rest.take_left(column.width);
      column.draw ? column.draw(cell, row) : put_aligned(screen.grid, cell, column.words(row), column.right);
      rest.take_left(gap);
    }
    // Bars and graphs would read upside down in reverse video, so the mark stops at the first of them.
    int marked = 0;
    for (auto column = columns.begin(); column != columns.end() && !column->draw; ++column)
      marked += column->width + gap;
    if (rows[row] == state.cursor) screen.grid.highlight(Area(line).take_left(marked - gap));
    screen.hotspots.push_back({line, rows[row]});
  }
  return hidden;
}

void Document::add(const Words& label, int label_width, const Words& text) {
  constexpr int kLongestLine = 130;
  bool first = true;
  for (std::string& part :
       wrap_words(split_words(text.text), std::min(area_.width, kLongestLine) - label_width, LongWords::Split))
    lines_.push_back({std::exchange(first, false) ? label : Words{}, label_width, {std::move(part), text.style}});
}

Area Document::draw(Screen& screen, const TopState& state) const {
  Area area = area_;
  screen.most_scroll = std::max(static_cast<int>(lines_.size()) - area.height, 0);
  const int first = std::min(state.scroll, screen.most_scroll);
  const Area last = first < screen.most_scroll ? area.take_bottom() : Area{};
  for (size_t i = first; i < lines_.size() && area.height > 0; ++i) {
    Area line = area.take_top();
    screen.grid.put(line.take_left(lines_[i].indent), lines_[i].label.text, lines_[i].label.style);
    screen.grid.put(line, lines_[i].text.text, lines_[i].text.style);
  }
  screen.grid.put(last, "↓ more", {Ink::Accent});
  return area;
}

}  // namespace gpuwhy::view
