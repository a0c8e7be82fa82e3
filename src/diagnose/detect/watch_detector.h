#pragma once

#include <memory>

#include "diagnose/baseline/workloads.h"
#include "model/finding.h"

namespace gpuwhy::diagnose {

// For the findings whose horizon is Watch. One instance sees all the GPUs for as long as `serve` runs, so it outlives
// any analyzer. Like the other detectors, it reads no clock and does no I/O.
class WatchDetector {
 public:
  virtual ~WatchDetector() = default;

  // `baselines` is null while they are turned off.
  virtual void observe(const Window& window, BaselineStore* baselines) = 0;

  // What holds now, with one finding for each job.
  virtual void report(Findings& findings) const = 0;
};

// The second detector of `regression`.
std::unique_ptr<WatchDetector> make_workload_regression_detector();

}  // namespace gpuwhy::diagnose
