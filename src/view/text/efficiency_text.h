#pragma once

#include <string>
#include <vector>

#include "diagnose/resolve/summarize.h"
#include "view/text/table.h"

namespace gpuwhy::view {

// Rows of a label and its figures: the utilization breakdown, throughput, MFU, energy and money, as far as each is
// known.
Rows efficiency_rows(const diagnose::Diagnosis& diagnosis);

// The answer of `gpuwhy mfu`.
std::string mfu_text(const diagnose::ModelEfficiency& efficiency, const diagnose::Workload& workload,
                     const os::Display& display);

}  // namespace gpuwhy::view
