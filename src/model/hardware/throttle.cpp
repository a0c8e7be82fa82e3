#include "model/hardware/throttle.h"

#include <algorithm>
#include <array>

namespace gpuwhy::inline model {
namespace {

struct Reason {
  uint64_t bit;
  Metric metric;
};

constexpr std::array<Reason, kThrottleReasons> kReasons{{
    {0x01, Metric::ThrottleIdle},
    {0x02, Metric::ThrottleClockSetting},
    {0x04, Metric::ThrottlePowerCap},
    {0x08, Metric::ThrottleHardware},
    {0x10, Metric::ThrottleSyncBoost},
    {0x20, Metric::ThrottleThermal},
    {0x40, Metric::ThrottleHardwareThermal},
    {0x80, Metric::ThrottlePowerBrake},
}};

}  // namespace

void add_throttle_reasons(Observation& gpu, uint64_t mask, Time time) {
  for (const Reason& reason : kReasons)
    gpu.readings.push_back({.metric = reason.metric, .time = time, .value = (mask & reason.bit) != 0 ? 1.0 : 0.0});
}

void add_absent_throttle_reasons(Observation& gpu, Absence why, Time time) {
  for (const Reason& reason : kReasons) gpu.add_absent(reason.metric, why, time);
}

bool is_throttle_reason(Metric metric) { return throttle_bit(metric) != 0; }

uint64_t throttle_bit(Metric metric) {
  const auto* reason = std::ranges::find(kReasons, metric, &Reason::metric);
  return reason == kReasons.end() ? 0 : reason->bit;
}

}  // namespace gpuwhy::inline model
