#pragma once

#include "diagnose/profile/where.h"
#include "diagnose/window/gpu_run.h"

namespace gpuwhy::diagnose {

// The stops that a job's stacks show for checkpoints, or for evaluations. They need no writes and no regular interval.
struct StopsInStacks {
  StopsInStacks(const GpuRun& of, Activity activity);

  // With their time, count and lines. Nothing unless they recur, and take `least_share` of the run.
  std::optional<Finding> finding(FindingId id, double least_share, double warning_share) const;

  const GpuRun& gpu;
  StackTimes stacks;
  int count = 0;
  double share = 0;  // of the run, in which the GPU was idle for them
};

}  // namespace gpuwhy::diagnose
