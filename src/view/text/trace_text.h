#pragma once

#include "diagnose/baseline/kernel_changes.h"
#include "view/text/table.h"

// The tables of a profiler's trace, for any format to lay out.
namespace gpuwhy::view {

struct TitledTable {
  std::string title;
  Table table;
  std::string caption;  // may be empty
};

// Where the time went, by GPU and by step; what the CPU did in the idle time; and the top kernels. None without a
// trace.
std::vector<TitledTable> trace_tables(const diagnose::Run& run, size_t most_rows);

TitledTable kernel_changes_table(const diagnose::KernelChanges& kernels, size_t most_rows);

void add_titled_table(Page& page, const TitledTable& titled);

}  // namespace gpuwhy::view
