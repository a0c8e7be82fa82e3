#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "os/console.h"

namespace gpuwhy::view {

enum class Tone : uint8_t { Plain, Strong, Faint, Good, Warning, Critical };

struct Cell {
  std::string text;
  Tone tone = Tone::Plain;
};

// What gives way when a table is wider than the terminal, before its widest columns are wrapped.
struct TableFit {
  std::vector<std::string> may_drop;  // columns by their titles in the first row, the least needed first
  bool cuts_last = false;             // the last column is cut short, and not wrapped
};

// Text for a terminal or a file. Whatever goes in is made printable first, so only the page itself writes escapes.
class Page {
 public:
  explicit Page(const os::Display& display) : display_(display) {}

  void blank_line() { text_ += '\n'; }

  // `lead` begins the first line, and the rest wrap to where it ends. `aside` goes at the right of the last.
  void paragraph(const Cell& lead, const Cell& body, const Cell& aside = {});

  // Left-aligned columns, within the terminal's width. A line under them names any that were dropped.
  void table(std::vector<std::vector<Cell>> rows, size_t indent = 0, const TableFit& fit = {});

  // Whether the table needs no wrapping.
  bool fits(const std::vector<std::vector<Cell>>& rows) const;

  bool is_a_terminal() const { return display_.width.has_value(); }

  const std::string& text() const { return text_; }

 private:
  std::string clean(std::string_view text) const;
  void put(std::string_view clean_text, Tone tone);
  void put_row(const std::vector<Cell>& row, const std::vector<size_t>& widths, size_t indent, bool cuts_last);

  os::Display display_;
  std::string text_;
};

}  // namespace gpuwhy::view
