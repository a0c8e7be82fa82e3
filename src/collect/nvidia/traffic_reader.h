#pragma once

#include "collect/nvidia/library.h"
#include "os/clock.h"

namespace gpuwhy::collect::nvml {

// PCIe and NVLink traffic, where GPM has not given it.
class TrafficReader {
 public:
  // `may_block` allows the one call that takes 20 ms in each direction.
  void read(Handle& gpu, Observation& observation, const os::Clock& clock, bool may_block);

 private:
  void read_pcie_by_blocking(Handle& gpu, Observation& observation, const os::Clock& clock, bool may_block);

  std::array<FieldValue, 4> previous_{};
  std::optional<Time> previous_at_;
  Absence pcie_absence_ = Absence::Stale;
};

}  // namespace gpuwhy::collect::nvml
