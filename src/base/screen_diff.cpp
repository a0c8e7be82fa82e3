#include "base/screen_diff.h"

#include "base/safe_text.h"

namespace gpuwhy::inline base {

namespace {

// Latin letters, arrows, lines and blocks. Terminals differ on other characters, and the rest of a row must not shift.
bool has_undisputed_width(const Glyph& glyph) {
  return glyph.accent == 0 && (glyph.code < 0x300 || (glyph.code >= U'←' && glyph.code <= U'↓') ||
                               (glyph.code >= U'─' && glyph.code <= U'●'));
}

}  // namespace

bool ScreenDiff::needs_clearing(const Grid& frame) const {
  return !shown_ || shown_->area().width != frame.area().width || shown_->area().height != frame.area().height;
}

void ScreenDiff::append_style(Style style, std::string& out) const {
  out += codes_.reset;
  if (style.bold) out += codes_.bold;
  if (style.reverse) out += codes_.reverse;
  out += codes_.inks[static_cast<size_t>(style.ink)];
}

std::string ScreenDiff::update(const Grid& frame) {
  const Area area = frame.area();
  if (needs_clearing(frame)) shown_.emplace(area.width, area.height, true);
  Grid& shown = *shown_;
  std::string out;
  Style style;
  for (int y = 0; y < area.height; ++y) {
    const int end = area.width - (codes_.scrolls_at_the_last_cell && y == area.height - 1 ? 1 : 0);
    int cursor = -1;
    for (int x = 0; x < end; ++x) {
      const Glyph& glyph = frame.at(x, y);
      // The second cell of a wide character changes only with the first.
      if (glyph == shown.at(x, y) || glyph.code == 0) continue;
      const int after = x + (x + 1 < area.width && frame.at(x + 1, y).code == 0 ? 2 : 1);
      if (after > end) break;
      if (x != cursor) codes_.append_move(x, y, out);
      if (std::exchange(style, glyph.style) != glyph.style) append_style(style, out);
      append_utf8(out, glyph.code);
      if (glyph.accent != 0) append_utf8(out, glyph.accent);
      cursor = has_undisputed_width(glyph) ? after : -1;
    }
  }
  if (style != Style{}) out += codes_.reset;
  shown = frame;
  return out;
}

}  // namespace gpuwhy::inline base
