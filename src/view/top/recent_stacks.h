#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "model/profile/profile.h"

namespace gpuwhy::view {

// What a Python process has been doing for the last few seconds.
struct Doing {
  StackAccess access = StackAccess::NotTried;  // the latest
  std::string python_version;
  bool was_sampled = false;  // at any time

  // The rest is empty while it is not sampled.
  std::optional<StackSample> usual;  // the commonest stack of the commonest own line of the commonest activity
  double line_share = 0;             // of the time, on that line in that activity
  std::vector<std::pair<Activity, double>> shares;  // the largest first, as are the next
  HotSpots workers;                                 // shares of the workers' own time; `role` is not set
};

// One process's stack samples, for only as long as `top` needs them.
class RecentStacks {
 public:
  static constexpr Duration kSpan = 5s;

  // Call it at each tick. It forgets what is too old.
  void move_on_to(Time now);
  void add(Time now, std::shared_ptr<const Stacks> stacks);

  // What was commonest at the last call stays until something else is clearly ahead.
  Doing refresh();

 private:
  using Samples = std::vector<const StackSample*>;

  void choose_usual(Samples samples, Doing& doing);

  std::deque<std::pair<Time, std::shared_ptr<const Stacks>>> ticks_;
  Doing lasting_;  // only what outlives the samples
  std::optional<uint64_t> activity_;
  std::optional<uint64_t> line_;
  std::optional<uint64_t> stack_;
};

}  // namespace gpuwhy::view
