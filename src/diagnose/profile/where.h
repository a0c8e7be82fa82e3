#pragma once

#include <span>

#include "diagnose/profile/idle_time.h"
#include "model/finding.h"

namespace gpuwhy::diagnose {

using StackTimes = std::vector<StackTime>;

double idle_seconds_of(std::span<const StackTime> stacks);

// The share of it in those that pass the test.
double idle_share_of(std::span<const StackTime> stacks, bool (*test)(const StackTime&));

// The activity with most of their idle time, if it has at least half.
std::optional<Activity> main_activity_of(std::span<const StackTime> stacks);

// Sets the finding's `where` to the lines of these stacks, whose idle time is together `share` of the finding's time.
// It also adds the facts on whether the stacks of `window`'s process could be read.
void add_where(Finding& finding, std::span<const StackTime> stacks, double share, const GpuWindow& window);

// The same for all of the window's idle time.
void add_where(Finding& finding, const GpuWindow& window);

}  // namespace gpuwhy::diagnose
