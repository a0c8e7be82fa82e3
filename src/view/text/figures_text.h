#pragma once

#include "diagnose/resolve/summarize.h"
#include "view/text/table.h"

namespace gpuwhy::view {

// Widths in characters; 0 for none.
struct Sparklines {
  size_t alone = 0;
  size_t in_table = 0;
  bool unicode = true;
};

// What stands under the verdict, for any format to lay out. Each part may have no rows.
struct Figures {
  Table phases;
  std::string phases_of;  // "GPU 3", where there are several
  Table gpus;             // where there are several
  Rows totals;            // a label and its figures: a lone GPU's, and the efficiency
};

// "1:05:09"
std::string offset_phrase(Duration offset);

// "compute-bound 80%, waiting 20%"; empty if there is only one.
std::string states_phrase(const GpuWindow& whole);

Figures figures_of(const diagnose::Diagnosis& diagnosis, const Sparklines& sparklines = {});

}  // namespace gpuwhy::view
