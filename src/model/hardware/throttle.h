#pragma once

#include <cstdint>

#include "model/sample.h"

namespace gpuwhy::inline model {

inline constexpr size_t kThrottleReasons = 8;

// Adds the throttle_*_ratio readings for NVIDIA's mask of clock event reasons, which NVML and nvidia-smi share.
void add_throttle_reasons(Observation& gpu, uint64_t mask, Time time);
void add_absent_throttle_reasons(Observation& gpu, Absence why, Time time);

bool is_throttle_reason(Metric metric);

// Its bit in that mask; 0 for any other metric.
uint64_t throttle_bit(Metric metric);

}  // namespace gpuwhy::inline model
