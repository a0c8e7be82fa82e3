#pragma once

#include "view/top/state.h"

namespace gpuwhy::view {

std::vector<Item> gpu_items(const Board& board, const TopState& state);

// The rows that the GPUs need at one each.
int compact_gpu_height(const Board& board, const TopState& state, int width);

// Cards with bars and graphs where all of them fit, and otherwise a row each. Idle ones share a line. Returns the rows
// used.
int draw_gpus(Screen& screen, Area area, const Board& board, const TopState& state);

// Spells out the activity counters' short names, if they are shown.
void draw_gpu_legend(Grid& grid, Area line, const Board& board, const TopState& state);

// One GPU's name and state, and why its clocks are held down.
void draw_gpu_header(Grid& grid, Area line, const diagnose::GpuStatus& gpu);

}  // namespace gpuwhy::view
