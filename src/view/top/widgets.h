#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "view/top/state.h"

// The pieces that the panes are drawn from.
namespace gpuwhy::view {

inline constexpr Style kFaint{Ink::Faint};
inline constexpr Style kBold{.bold = true};

struct Words {
  std::string text;
  Style style;
};

// Blank for an absent `share`, so that it cannot be taken for zero.
void draw_bar(Grid& grid, Area line, std::optional<double> share, Ink ink);

// A column a tick, the newest at the right, from 0 to `full`. Zero is a faint floor, and an absent value nothing.
void draw_graph(Grid& grid, Area area, const TickValues& values, double full, Ink ink);

// "TITLE ─────── aside"
void draw_heading(Grid& grid, Area line, std::string_view title, std::string_view aside = "");

struct TableColumn {
  std::string title;
  int width = 0;
  int need = 0;     // when the table is too narrow, the columns with the least go
  int stretch = 0;  // its part of any room that is left over
  bool right = false;
  std::function<Words(size_t row)> words;
  std::function<void(Area cell, size_t row)> draw;  // in place of `words`
  std::optional<SortKey> sort;
};

// A header, and as many rows as fit, with the cursor's among them. Returns how many rows do not.
int draw_table(Screen& screen, Area area, std::vector<TableColumn> columns, const std::vector<Item>& rows,
               const TopState& state);

// Text of any length, drawn from line TopState::scroll on.
class Document {
 public:
  explicit Document(Area area) : area_(area) {}

  void blank_line() { lines_.emplace_back(); }

  // The text wraps to where the label's column ends.
  void add(const Words& label, int label_width, const Words& text);
  void add(const Words& text) { add({}, 0, text); }

  // One line with its spaces kept, which is cut if it is too long.
  void add_line(const Words& label, int label_width, const Words& text) {
    lines_.push_back({label, label_width, text});
  }

  int width() const { return area_.width; }
  int rows_left() const { return area_.height - static_cast<int>(lines_.size()); }

  // Returns the room that is left under it.
  Area draw(Screen& screen, const TopState& state) const;

 private:
  struct Line {
    Words label;
    int indent = 0;
    Words text;
  };

  Area area_;
  std::vector<Line> lines_;
};

}  // namespace gpuwhy::view
