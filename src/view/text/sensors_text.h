#pragma once

#include <string>
#include <vector>

#include "diagnose/window/run.h"
#include "os/console.h"

namespace gpuwhy::view {

// The BMC's sensors by role and name, each with its latest readings.
struct SensorList {
  std::vector<Observation> sensors;
  std::vector<EntityPtr> gpus;  // that the driver sees, to name them by
};

SensorList sensors_of(const Sample& sample);
SensorList sensors_of(const diagnose::Run& run);

// Both are empty if there are no sensors. The summary has a line for each role, and one for each sensor in trouble.
std::string sensors_summary(const SensorList& list, const os::Display& display);
std::string sensors_table(const SensorList& list, const os::Display& display);

}  // namespace gpuwhy::view
