#pragma once

#include "sources/prometheus/fleet.h"
#include "sources/selection.h"

namespace gpuwhy::sources {

// Fills in every device's tiles from the server's aggregates, and keeps those of the chosen owners.
Result<> survey(PrometheusClient& client, const Selection& selection, const Reporter& report, Fleet& fleet);

}  // namespace gpuwhy::sources
