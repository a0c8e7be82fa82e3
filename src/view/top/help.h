#pragma once

#include "view/top/state.h"

namespace gpuwhy::view {

// The keys, what each metric and state really means, and the source's notes.
void draw_help(Screen& screen, Area area, const Board& board, const TopState& state);

}  // namespace gpuwhy::view
