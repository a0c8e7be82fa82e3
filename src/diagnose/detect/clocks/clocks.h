#pragma once

#include <optional>

#include "diagnose/detect/detector.h"

// Shared by the findings about clocks that are held down.
namespace gpuwhy::diagnose {

// Share of a window in which a throttle reason held: the flag shows only the moments of reading, and the time
// counter also what lies between.
inline std::optional<double> throttled_share(const GpuWindow& window, Metric flag, Metric counter) {
  if (!window.metrics.has(flag) && !window.metrics.has(counter)) return std::nullopt;
  return std::min(std::max(window.mean(flag).value_or(0), window.mean(counter).value_or(0)), 1.0);
}

// These two leave out a flag that the readings contradict.
bool is_flagged_for_heat(const GpuWindow& window);
double share_flagged_for_power(const GpuWindow& window);

// A clock over what this GPU holds when it is well.
std::optional<double> clock_share(std::optional<double> hertz, const GpuRun& gpu);

// Adds the facts of the clock. With `costs`, also the most that it can cost: work that is not bound by compute loses
// less. `hertz` is in place of the mean.
void add_clock_loss(Finding& finding, const GpuWindow& episode, const GpuRun& gpu, bool costs = true,
                    std::optional<double> hertz = std::nullopt);

// For how long the clock was held down. A snapshot does not show that.
void add_time_facts(Facts& facts, double seconds, const GpuRun& gpu);

}  // namespace gpuwhy::diagnose
