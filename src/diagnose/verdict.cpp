#include "diagnose/verdict.h"

#include "diagnose/thresholds.h"
#include "diagnose/window/state.h"
#include "model/gpu_models.h"

namespace gpuwhy::diagnose {

bool has_stopped_and_stayed(const GpuRun& gpu) {
  return gpu.work && gpu.work->left_out_after > std::min(gpu.work->seconds, threshold::kStopped / 2) &&
         gpu.latest.state() == State::Held;
}

bool looks_healthy(const GpuRun& gpu) {
  const State state = gpu.active.state();
  // Utilization alone would read the same for a spinning kernel.
  const bool shows_real_work = (gpu.active.metrics.has(Metric::Power) && !is_integrated(gpu.gpu())) ||
                               gpu.active.metrics.has(Metric::MemoryBusy) || has_activity_counters(gpu.active);
  return (state == State::ComputeBound || state == State::Busy) && shows_real_work && gpu.work &&
         gpu.work->seconds >= threshold::kShortestRun && gpu.work->utilization >= threshold::kFullyBusy &&
         resolution(gpu.active) < threshold::kCoarseSampling && !has_stopped_and_stayed(gpu);
}

}  // namespace gpuwhy::diagnose
