#pragma once

#include <span>
#include <vector>

#include "model/jobs/job_key.h"
#include "model/window.h"

namespace gpuwhy::inline model {

// One job's GPUs over the same few seconds. All the GPUs whose job is not known, as in a log, are one with an empty
// key.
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
