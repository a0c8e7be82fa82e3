#pragma once

#include "collect/amd/gpu_metrics.h"
#include "collect/drm/sysfs.h"

namespace gpuwhy::collect::amd {

// Why the clocks are held down: from the table's flags, or from how its counts of throttled periods grow.
class ThrottleReader {
 public:
  // `headroom` is the degrees left to the nearest temperature limit.
  void read(Observation& gpu, const GpuMetrics& table, const Measured& headroom, Time now);
  void pause() { before_.reset(); }

 private:
  void read_residencies(Observation& gpu, const GpuMetrics& table, Time now);

  std::optional<GpuMetrics> before_;
  Time before_at_;
  double power_seconds_ = 0;
  double heat_seconds_ = 0;
};

}  // namespace gpuwhy::collect::amd
