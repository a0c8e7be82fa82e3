#pragma once

#include "view/top/process_list.h"

namespace gpuwhy::view {

void draw_processes(Screen& screen, Area area, const std::vector<ProcessLine>& lines, const Board& board,
                    const TopState& state);

// "3.4 h"; empty if it is not known.
std::string age_text(const Entity& process, const Board& board);

}  // namespace gpuwhy::view
