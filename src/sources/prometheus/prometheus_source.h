#pragma once

#include "sources/open_source.h"
#include "sources/prometheus/client.h"

namespace gpuwhy::sources {

inline constexpr Duration kUsualPrometheusReach = 1h;

// A summary for each step, with findings that were judged job by job. It does its own choosing of owners.
Result<std::unique_ptr<Source>> open_prometheus(PrometheusClient client, const SourceOptions& options);

}  // namespace gpuwhy::sources
