#pragma once

#include "view/top/widgets.h"

// Python stacks as lines of a terminal.
namespace gpuwhy::view {

// The process table's two cells. Both are empty while the process is not sampled.
std::string activity_cell(const Doing& doing);
std::string line_cell(const Doing& doing, int width);

// "49%  train.py:24  log_metrics  wandb.log(loss.item())", in columns.
std::vector<std::string> hot_spot_lines(std::span<const HotSpot> spots, int width);

// At most `rows` lines, the outermost frame first. Each run of frames that is left out becomes one line.
std::vector<Words> stack_lines(const Stack& stack, int width, int rows);

// The part of a process's page that tells of its Python. It leaves room under it if the page is tall.
void add_python(Document& page, int label_width, const BoardProcess& process);

}  // namespace gpuwhy::view
