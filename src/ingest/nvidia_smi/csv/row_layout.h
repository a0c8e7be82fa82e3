#pragma once

#include <deque>
#include <optional>
#include <string>

#include "ingest/nvidia_smi/csv/smi_row.h"

namespace gpuwhy::ingest {

// How the rows of a log that does not name its GPUs divide into ticks. Within a tick, a row's place is its GPU.
struct RowLayout {
  size_t gpus = 1;
  bool by_blocks = false;            // a header or a date line starts each tick
  std::optional<Duration> tick_gap;  // a longer pause between two rows may start one
  Duration usual_pause{};            // between ticks, where there is a tick_gap
  std::string note;                  // what was assumed, if anything
};

// From the first rows. `whole_log` says that there are no more.
RowLayout detect_layout(const std::deque<SmiRow>& rows, bool whole_log, std::optional<int> gpu_count);

}  // namespace gpuwhy::ingest
