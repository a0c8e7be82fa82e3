#pragma once

#include <optional>

#include "diagnose/detect/detector.h"

// Shared by the findings about clocks that are held down.
namespace gpuwhy::diagnose {

// Share of a window in which a throttle reason held: the flag shows only the moments of reading, and the time
// counter also what lies between.
std::optional<double> throttled_share(const GpuWindow& window, Metric flag, Metric counter);

// The SM clock over the highest that the GPU has, or was seen at.
std::optional<double> clock_share(const GpuWindow& episode, const GpuRun& gpu);

// Adds the facts of the clock. With `costs`, also the most that it can cost: work that is not bound by compute loses
// less.
void add_clock_loss(Finding& finding, const GpuWindow& episode, const GpuRun& gpu, bool costs = true);

// For how long the clock was held down. A snapshot does not show that.
void add_time_facts(Facts& facts, double seconds, const GpuRun& gpu);

}  // namespace gpuwhy::diagnose
