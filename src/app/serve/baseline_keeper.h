#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "diagnose/baseline/workloads.h"
#include "os/background.h"

namespace gpuwhy::app {

// Learns each workload's usual pace, and holds its jobs against that. The disk is used only on a thread of its own.
class BaselineKeeper {
 public:
  explicit BaselineKeeper(std::string folder);

  void add(const Window& window, Duration stretch_length);

  // For each running job whose last two stretches were both slow. One may be an evaluation.
  Findings findings() const;

 private:
  struct Verdict {
    int slow_in_a_row = 0;
    Finding finding;
  };

  Duration judge_the_waiting();
  std::optional<Finding> judge_and_learn(const diagnose::Stretch& stretch);

  std::string folder_;
  diagnose::WorkloadWatch watch_;
  bool told_of_failure_ = false;
  mutable std::mutex mutex_;  // over the next two
  std::vector<diagnose::Stretch> waiting_;
  std::map<JobKey, Verdict> by_job_;
  os::RepeatedWork work_;  // last, since it uses the rest
};

}  // namespace gpuwhy::app
