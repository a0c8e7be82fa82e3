#pragma once

#include "view/top/widgets.h"

namespace gpuwhy::view {

// One for each of the board's findings, in their order. Inside one machine of many, only those that bear on it count.
std::vector<Item> finding_items(const Board& board, const TopState& state);

// With its heading: at a line a finding, and with what to try under each. The second has as many of each
// finding's lines of code too as fit in `room`.
int least_findings_height(const Board& board, const TopState& state);
int full_findings_height(const Board& board, const TopState& state, int room);

void draw_findings(Screen& screen, Area area, const Board& board, const TopState& state);
void draw_finding_detail(Screen& screen, Area area, const Board& board, const TopState& state);

Ink ink_of(Severity severity);

}  // namespace gpuwhy::view
