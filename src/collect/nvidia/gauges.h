#pragma once

#include "collect/nvidia/library.h"

// Readings that need no memory of the last tick, in tiers by how fast they change and what they cost.
namespace gpuwhy::collect::nvml {

// A MIG instance has this too.
void read_memory(Handle& gpu, Observation& observation, Time now);

// Memory, clocks, temperature and throttling.
void read_fast_gauges(Handle& gpu, Observation& observation, Time now);

// Limits, the fan, and the state of the links.
void read_slow_gauges(Handle& gpu, Observation& observation, Time now);

// ECC, remapped rows, and link errors.
void read_error_counts(Handle& gpu, Observation& observation, Time now);

// What people ask nvidia-smi for and no diagnosis rests on.
void read_minor_gauges(Handle& gpu, Observation& observation, Time now);

}  // namespace gpuwhy::collect::nvml
