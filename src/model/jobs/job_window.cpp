#include "model/jobs/job_window.h"

#include <algorithm>

namespace gpuwhy::inline model {

const JobKey& known_job(const GpuWindow& gpu) {
  static const JobKey none;
  const JobKey& job = gpu.job();
  const bool is_only_a_pid = job.as<JobKey::Process>() != nullptr && !gpu.processes.empty() &&
                             !gpu.processes.front().process->started && gpu.coverage().is_gpu_only();
  return is_only_a_pid ? none : job;
}

std::span<const JobWindow> JobWindows::of(const Window& window) {
  gpus_.clear();
  jobs_.clear();
  for (const GpuWindow& gpu : window.gpus) {
    if (!gpu.summarized) gpus_.push_back(&gpu);
  }
  const auto comes_first = [](const GpuWindow* one, const GpuWindow* other) {
    return known_job(*one) != known_job(*other) && known_job(*one) < known_job(*other);
  };
  // A sort allocates, and nearly every window has one job or none.
  if (!std::ranges::is_sorted(gpus_, comes_first)) std::ranges::stable_sort(gpus_, comes_first);
  for (auto first = gpus_.begin(); first != gpus_.end();) {
    const auto last = std::upper_bound(first, gpus_.end(), *first, comes_first);
    jobs_.push_back({known_job(**first), {first, last}});
    first = last;
  }
  return jobs_;
}

}  // namespace gpuwhy::inline model
