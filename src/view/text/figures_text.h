#pragma once

#include "diagnose/resolve/summarize.h"
#include "view/text/phases_text.h"
#include "view/text/table.h"
#include "view/text/trace_text.h"

namespace gpuwhy::view {

// Widths in characters; 0 for none.
struct Sparklines {
  size_t alone = 0;
  size_t in_table = 0;
  bool unicode = true;
};

// What stands under the verdict, for any format to lay out. Each part may have no rows.
struct Figures {
  PhaseTable phases;
  Table gpus;   // where there are several
  Rows totals;  // a label and its figures: a lone GPU's, and the efficiency
  std::vector<TitledTable> traced;
};

// A short spell of steady work begins and ends within windows, which then count as waiting. Where those are much of
// the time, the shares of the states would contradict the verdict, and are not shown.
bool has_misleading_states(const diagnose::GpuRun& gpu);

// "compute-bound 80%, waiting 20%"; empty if there is only one.
std::string states_phrase(const GpuWindow& whole);

Figures figures_of(const diagnose::Diagnosis& diagnosis, const Sparklines& sparklines = {},
                   size_t most_traced_rows = 10);

}  // namespace gpuwhy::view
