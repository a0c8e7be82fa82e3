#pragma once

#include "sources/prometheus/fleet.h"

namespace gpuwhy::sources {

// Runs each job through an engine of its own, and fills in the tiles' states and the devices' findings and usage.
Result<> judge_jobs(PrometheusClient& client, const Reporter& report, Fleet& fleet);

}  // namespace gpuwhy::sources
