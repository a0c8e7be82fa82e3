#pragma once

#include "view/top/state.h"

namespace gpuwhy::view {

struct ProcessLine {
  const BoardProcess* process;
  std::string branch;  // that leads to it in the tree
};

// Filtered and sorted. Processes that are on no GPU themselves show only in the tree.
std::vector<ProcessLine> process_lines(const Board& board, const TopState& state);
std::vector<Item> process_items(const std::vector<ProcessLine>& lines);

// The process under the cursor, if it is on one that still runs.
const BoardProcess* chosen_process(const Board& board, const TopState& state);

// Of that process, for sampling its stacks. 0 if there is none, or its PID means nothing here.
int chosen_pid(const Board& board, const TopState& state);

// Its container, pod or Slurm job, and its rank.
std::string owner_text(const Entity& process);
std::string command_text(const BoardProcess& process);

std::string_view name_of(SortKey key);

}  // namespace gpuwhy::view
