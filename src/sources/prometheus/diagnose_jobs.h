#pragma once

#include "sources/prometheus/fleet.h"

namespace gpuwhy::sources {

// Runs each job through an engine of its own, and fills in the steps' states and the devices' findings and usage.
Result<> diagnose_jobs(MetricsServer& server, const Reporter& report, Fleet& fleet);

}  // namespace gpuwhy::sources
