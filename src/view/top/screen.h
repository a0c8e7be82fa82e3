#pragma once

#include "view/top/state.h"

namespace gpuwhy::view {

// `blank` gives the size.
Screen draw_top(Grid blank, const Board& board, const TopState& state);

}  // namespace gpuwhy::view
