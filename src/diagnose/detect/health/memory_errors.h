#pragma once

#include "diagnose/window/run.h"
#include "model/finding.h"

namespace gpuwhy::diagnose {

// From the ECC counters and the row remapper. Where `findings` has a memory fault on that GPU, they join it.
void report_memory_errors(const GpuRun& gpu, const Run& run, Findings& findings);

}  // namespace gpuwhy::diagnose
