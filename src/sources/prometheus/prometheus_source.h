#pragma once

#include "sources/open_source.h"
#include "sources/prometheus/metrics_server.h"

namespace gpuwhy::sources {

inline constexpr Duration kUsualPrometheusReach = 1h;

// A summary for each step, with the findings of each job's own diagnosis. It does its own choosing of owners. The
// server is asked only during this call.
Result<std::unique_ptr<Source>> open_prometheus(MetricsServer& server, const SourceOptions& options);

}  // namespace gpuwhy::sources
