#pragma once

#include "view/top/state.h"

// The pages that open over the overview.
namespace gpuwhy::view {

void draw_gpu_detail(Screen& screen, Area area, const Board& board, const TopState& state);
void draw_process_detail(Screen& screen, Area area, const Board& board, const TopState& state);
void draw_signal_question(Screen& screen, const Board& board, const SignalPrompt& question);

}  // namespace gpuwhy::view
