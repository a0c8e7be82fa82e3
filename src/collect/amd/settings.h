#pragma once

#include "collect/drm/hwmon.h"

// What amdgpu's files say that seldom changes.
namespace gpuwhy::collect::amd {

// Power limits, the highest clocks, and whether a setting holds the clocks down.
void read_settings(Observation& gpu, const drm::Sysfs& device, const drm::Hwmon& hwmon, Time now);

// The RAS error counts. Each read asks the firmware.
void read_error_counts(Observation& gpu, const drm::Sysfs& device, Time now);

struct ClockLevels {
  Measured current = absent();  // in hertz
  Measured highest = absent();
};

// From lines such as "1: 789Mhz *", which need not ascend.
ClockLevels parse_clock_levels(std::string_view text);

}  // namespace gpuwhy::collect::amd
