#pragma once

#include <array>
#include <vector>

#include "model/profile/profile.h"

namespace gpuwhy::diagnose {

// One stack's part of a job's time.
struct StackTime {
  StackPtr stack;
  ThreadRole role{};
  ThreadState state{};
  Activity activity{};
  Step step{};
  double seconds = 0;
  double idle_seconds = 0;  // in which the GPU had nothing to do
};

// The time of the thread that drives the GPU, with the GPU's idle time shared out over it. Both add up to the
// profile's.
std::vector<StackTime> time_by_stack(const Profile& profile);

// The same, but the wait for batches goes to what the loader's workers did meanwhile, where they were seen at work.
std::vector<StackTime> time_by_stack_with_workers(const Profile& profile);

// The same again, counting as idle only the readings that had no work at all.
std::vector<StackTime> time_in_pauses(const Profile& profile);

struct ActivityTime {
  Activity activity{};
  double seconds = 0;
  double idle_seconds = 0;
};

// Those that took any, the longest first.
std::vector<ActivityTime> time_by_activity(const Profile& profile);

}  // namespace gpuwhy::diagnose
