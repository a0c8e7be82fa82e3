#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/window.h"

namespace gpuwhy::diagnose {

// Holds each stack sample against the utilization reading that covers its moment, which may come a tick later.
class StackJoiner {
 public:
  void add(const Sample& sample);

  // Gives each GPU the profile of its main process, for the time that readings have covered since the last window.
  void add_profiles(Window& window);

  // Whether there is anything to join. Most sources have no stacks, and must not pay for them.
  bool is_active() const { return !processes_.empty(); }

 private:
  struct Gpu {
    std::vector<Reading> utilization;  // not yet joined
    Time joined_until = Time::min();
    Time last_checkpoint;
    Time last_validation;
  };

  static Profile join(const Stacks& stacks, Gpu& gpu);

  std::map<std::string, Gpu> gpus_;
  std::map<std::string, Stacks> processes_;
};

}  // namespace gpuwhy::diagnose
