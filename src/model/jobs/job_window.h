#pragma once

#include <span>
#include <vector>

#include "model/jobs/job_key.h"
#include "model/window.h"

namespace gpuwhy::inline model {

// Empty where the readings do not show it. A log may list processes, but not which of them are one job's ranks.
const JobKey& known_job(const GpuWindow& gpu);

// One job's GPUs over the same few seconds. All the GPUs whose job is not known are one with an empty key.
struct JobWindow {
  JobKey key;
  std::span<const GpuWindow* const> gpus;  // in the window's order
};

// Sorts a window's GPUs into jobs, and keeps its memory for the next. Summaries are left out.
class JobWindows {
 public:
  // Valid while `window` is, and until the next call.
  std::span<const JobWindow> of(const Window& window);

 private:
  std::vector<const GpuWindow*> gpus_;
  std::vector<JobWindow> jobs_;
};

}  // namespace gpuwhy::inline model
