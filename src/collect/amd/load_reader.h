#pragma once

#include "collect/amd/gpu_metrics.h"
#include "collect/drm/sysfs.h"

namespace gpuwhy::collect::amd {

// Utilization and memory activity, about ten times a second. Where the table sums them, nothing between two readings
// is missed. Elsewhere the driver gives only the present moment.
class LoadReader {
 public:
  explicit LoadReader(const drm::Sysfs& device) : device_(device) {}

  void read(Observation& gpu, const GpuMetrics& table, Time now);
  bool poll(Time now);
  void pause();

 private:
  bool take_sums(const GpuMetrics& table, Time now);
  bool take_moment(const GpuMetrics& table, Time now);
  bool take(const GpuMetrics& table, Time now) { return take_sums(table, now) || take_moment(table, now); }

  const drm::Sysfs& device_;
  Observation gathered_;
  std::optional<Time> covered_until_;
  std::optional<GpuMetrics> sums_;  // as of then
  bool polling_ = false;
};

}  // namespace gpuwhy::collect::amd
