#pragma once

#include <functional>
#include <vector>

#include "view/top/board.h"
#include "view/top/state.h"

// Many machines at a glance: a name and a mark for each GPU. Enter goes into one.
namespace gpuwhy::view {

// Whether the GPUs are of several machines, and too many to list.
bool has_many_machines(const Board& board);
inline bool shows_grid(const Board& board, const TopState& state) {
  return state.machine.empty() && has_many_machines(board);
}

using GpuRefs = std::vector<std::reference_wrapper<const diagnose::GpuStatus>>;

// Those of the machine that has been gone into, or all.
GpuRefs gpus_shown(const Board& board, const TopState& state);

// Their ids are the machines' names.
std::vector<Item> machine_items(const Board& board);

int grid_height(const Board& board, int width);

// Returns the rows used.
int draw_machine_grid(Screen& screen, Area area, const Board& board, const TopState& state);

}  // namespace gpuwhy::view
