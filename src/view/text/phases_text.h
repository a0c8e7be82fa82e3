#pragma once

#include <string>
#include <utility>
#include <vector>

#include "diagnose/resolve/summarize.h"
#include "view/text/table.h"

namespace gpuwhy::view {

// One GPU's phases. Each row starts where the one before it ends.
struct PhaseTable {
  Table table;                               // its first column is the time since the start
  std::vector<std::pair<Time, Time>> times;  // of each row
  size_t gpu = 0;                            // its position in the run
  std::string whose;                         // "GPU 3", where there are several
};

// It has no rows for a run that is short, uneventful or of several jobs. The run must have a GPU.
PhaseTable phase_table_of(const diagnose::Diagnosis& diagnosis);

}  // namespace gpuwhy::view
