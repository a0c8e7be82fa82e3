#pragma once

#include "diagnose/window/run.h"
#include "model/finding.h"

namespace gpuwhy::diagnose {

// Drops the findings that another finding, or the job's start-up, accounts for. They would only mislead.
// Each finding must still be about one GPU.
void drop_overruled(Findings& findings, const Run& run);

}  // namespace gpuwhy::diagnose
