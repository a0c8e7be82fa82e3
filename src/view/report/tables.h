#pragma once

#include "diagnose/window/run.h"
#include "view/report/history.h"
#include "view/text/phases_text.h"
#include "view/text/table.h"

// The tables that only a report has room for.
namespace gpuwhy::view {

// When a row applies, and to which GPU.
struct RowTime {
  size_t gpu = 0;  // its position in the run
  Time first;      // as it is shown, with the end of the last spell
  std::vector<Spell> spells;
};

// A table whose rows a page hides while they are out of view. `times` has an entry for each row.
struct TimedTable {
  Table table;
  std::vector<RowTime> times;
};

TimedTable process_table(const History& history, const diagnose::Run& run);

// With their times in place of their offsets from the start.
TimedTable phase_table(const PhaseTable& phases);

Table hardware_table(const diagnose::Run& run);

}  // namespace gpuwhy::view
