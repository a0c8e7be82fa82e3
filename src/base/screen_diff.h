#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>

#include "base/grid.h"

namespace gpuwhy::inline base {

// A terminal's control sequences. One that it lacks is empty.
struct TerminalCodes {
  std::function<void(int x, int y, std::string& out)> append_move;
  std::string reset;  // of the style
  std::string bold;
  std::string reverse;
  std::array<std::string, static_cast<size_t>(Ink::Accent) + 1> inks;
  bool scrolls_at_the_last_cell = false;
};

// Turns each frame into the bytes that change the frame before into it, for one write. ncurses's refresh() makes a
// system call for each move of the cursor, and takes several times the CPU.
class ScreenDiff {
 public:
  explicit ScreenDiff(TerminalCodes codes) : codes_(std::move(codes)) {}

  // Whether the screen must be cleared before update(): nothing is known of it, or its size has changed.
  bool needs_clearing(const Grid& frame) const;
  void forget() { shown_.reset(); }

  // The style is plain before and after these bytes.
  std::string update(const Grid& frame);

 private:
  void append_style(Style style, std::string& out) const;

  TerminalCodes codes_;
  std::optional<Grid> shown_;
};

}  // namespace gpuwhy::inline base
