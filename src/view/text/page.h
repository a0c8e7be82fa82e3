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

// Text for a terminal or a file. Whatever goes in is made printable first, so only the page itself writes escapes.
class Page {
 public:
  explicit Page(const os::Display& display) : display_(display) {}

  void blank_line() { text_ += '\n'; }

  // `lead` begins the first line, and the rest wrap to where it ends. `aside` goes at the right of the last.
  void paragraph(const Cell& lead, const Cell& body, const Cell& aside = {});

  // Left-aligned columns. The last is cut to the terminal's width.
  void table(const std::vector<std::vector<Cell>>& rows, size_t indent = 0);

  const std::string& text() const { return text_; }

 private:
  std::string clean(std::string_view text) const;
  void put(std::string_view clean_text, Tone tone);

  os::Display display_;
  std::string text_;
};

}  // namespace gpuwhy::view
