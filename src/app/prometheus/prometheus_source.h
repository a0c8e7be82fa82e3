#pragma once

#include "app/open_source.h"
#include "app/prometheus/client.h"

namespace gpuwhy {

inline constexpr Duration kUsualPrometheusReach = 1h;

// A summary for each step, with findings that were judged job by job. It does its own choosing of owners.
Result<std::unique_ptr<Source>> open_prometheus(PrometheusClient client, const SourceOptions& options);

}  // namespace gpuwhy
