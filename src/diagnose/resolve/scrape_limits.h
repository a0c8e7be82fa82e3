#pragma once

#include "diagnose/window/run.h"
#include "model/finding.h"

namespace gpuwhy::diagnose {

// On GPUs whose readings are a metrics server's scrapes: removes the findings that scrapes cannot tell from a healthy
// job, and returns them. The rest get medium confidence at most.
Findings withhold_what_scrapes_cannot_show(Findings& findings, const Run& run);

}  // namespace gpuwhy::diagnose
