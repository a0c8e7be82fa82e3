#pragma once

#include <optional>

#include "collect/nvidia/library.h"
#include "os/clock.h"

namespace gpuwhy::collect::nvml {

// Drains one of the driver's sample rings into readings that cover time with no gap and no overlap. A plain poll
// each second would see a sixth of the time, and beat against the job's steps.
class Ring {
 public:
  // Samples from before `from` are passed over.
  Ring(RingType type, Metric metric, double scale, Time from)
      : type_(type), metric_(metric), scale_(scale), covered_until_(from) {}

  // Returns whether the ring is keeping up. It is not if the GPU has none, and may not be on an idle GPU.
  bool drain(Handle& gpu, Observation& observation, const os::Clock& clock);

  // Adds a reading from another call in the ring's place.
  void substitute(Observation& observation, const Measured& measured, Time now);

 private:
  void add_samples(std::span<RingSample> samples, ValueType type, Observation& observation, const os::Clock& clock);

  RingType type_;
  Metric metric_;
  double scale_;
  Time covered_until_;
  bool has_readings_ = false;
  bool unsupported_ = false;
  uint64_t last_seen_ = 0;          // the driver's timestamp; only its own are given back to it
  std::optional<Duration> offset_;  // from the driver's timestamps to our timeline
  std::optional<Time> newest_;
};

}  // namespace gpuwhy::collect::nvml
