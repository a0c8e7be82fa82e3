#pragma once

#include "view/top/state.h"

namespace gpuwhy::view {

// Draws what stands around every page: the title, the host strip, a replay's timeline and the keys. Returns the rest.
Area draw_frame(Screen& screen, const Board& board, const TopState& state);

}  // namespace gpuwhy::view
