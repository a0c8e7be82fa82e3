#pragma once

#include "diagnose/window/run.h"
#include "model/finding.h"

namespace gpuwhy::diagnose {

// When one rank has gaps, its peers spin in a collective and read 100%. They lose the same time.
void add_waiting_peers(Findings& findings, const Run& run);

// Joins the findings on single GPUs that are alike, and ranks the result. The one with the most at stake speaks for
// its group.
Findings group_alike(Findings findings, const Run& run);

}  // namespace gpuwhy::diagnose
