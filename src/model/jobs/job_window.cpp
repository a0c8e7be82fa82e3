#include "model/jobs/job_window.h"

#include <algorithm>

namespace gpuwhy::inline model {

std::span<const JobWindow> JobWindows::of(const Window& window) {
  gpus_.clear();
  jobs_.clear();
  for (const GpuWindow& gpu : window.gpus) {
    if (!gpu.summarized) gpus_.push_back(&gpu);
  }
  const auto comes_first = [](const GpuWindow* one, const GpuWindow* other) {
    return one->job() != other->job() && one->job() < other->job();
  };
  // A sort allocates, and nearly every window has one job or none.
  if (!std::ranges::is_sorted(gpus_, comes_first)) std::ranges::stable_sort(gpus_, comes_first);
  for (auto first = gpus_.begin(); first != gpus_.end();) {
    const auto last = std::upper_bound(first, gpus_.end(), *first, comes_first);
    jobs_.push_back({(*first)->job(), {first, last}});
    first = last;
  }
  return jobs_;
}

}  // namespace gpuwhy::inline model
