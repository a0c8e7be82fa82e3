#pragma once

#include "collect/nvidia/ring.h"

namespace gpuwhy::collect::nvml {

// How hard a GPU has worked since the last tick: utilization, memory-busy, the codecs, power and energy.
class LoadReader {
 public:
  explicit LoadReader(Time from);

  void read(Handle& gpu, Observation& observation, const os::Clock& clock);

  // Stands in for the utilization rings between ticks. Returns whether it had to.
  bool poll(Handle& gpu, const os::Clock& clock);

  bool is_polling() const { return polling_; }

 private:
  void poll_utilization(Handle& gpu, Observation& observation, Time now);
  void read_power(Handle& gpu, Observation& observation, const os::Clock& clock);

  Ring utilization_;
  Ring memory_busy_;
  Ring encoder_;
  Ring decoder_;
  Ring power_;
  bool polling_ = false;
  Observation polled_;
  std::optional<std::pair<Time, double>> last_energy_;
};

}  // namespace gpuwhy::collect::nvml
