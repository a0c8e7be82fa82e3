#pragma once

#include <string>

#include "model/metric.h"

// What `serve` calls the metrics, for writing them and for reading them back from a Prometheus server.
namespace gpuwhy::inline model {

// "gpuwhy_" and the catalogue's name, but for one that Prometheus keeps for histograms.
const std::string& prometheus_name(Metric metric);

// "throttle_power_cap_ratio" is "power_cap".
std::string throttle_reason_label(Metric flag);

}  // namespace gpuwhy::inline model
