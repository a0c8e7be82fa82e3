#pragma once

#include <map>
#include <string>
#include <vector>

#include "diagnose/window/phase_timeline.h"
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
  // A wait for the GPU ends when its queue is empty. So a step's idle time comes first after that, which tells the
  // code that leaves the GPU idle from the code that overlaps its work, even within one reading.
  class WaitCycle {
   public:
    void observe(const StackSample& sample);

    // Nothing unless the loop waits regularly.
    std::optional<bool> is_early(const StackSample& sample, double utilization) const;

   private:
    bool is_waiting_ = false;
    std::optional<Time> wait_ended_;
    double seconds_ = 0;  // from the end of one wait to that of the next, smoothed
  };

  struct Gpu {
    std::vector<Reading> utilization;  // not yet joined
    Time joined_until = Time::min();
    Duration since_checkpoint = 1h;
    Duration since_validation = 1h;
    uint64_t worked_for = 0;  // the process
    WaitCycle cycle;
  };

  static Profile join(const Stacks& stacks, uint64_t process, Gpu& gpu);

  void mark_validation(std::span<StackSample> samples) const;

  PhaseTimeline phases_;
  std::map<std::string, Gpu> gpus_;
  std::map<std::string, Stacks> processes_;
};

}  // namespace gpuwhy::diagnose
