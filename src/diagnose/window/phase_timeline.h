#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "model/sample.h"

namespace gpuwhy::diagnose {

// The phases that the job has marked in the last few seconds, which is as late as a reading or a stack can come.
class PhaseTimeline {
 public:
  void add(const Sample& sample);

  // The phase that lasted all through that time. Empty if there was none, or it changed.
  std::string_view during(Time from, Time to) const;

  // Calls `take(name, duration)` for each stretch of a phase within that time.
  template <typename Take>
  void for_each_stretch(Time from, Time to, const Take& take) const {
    for (size_t i = 0; i < changes_.size(); ++i) {
      const Time start = std::max(changes_[i].time, from);
      const Time end = i + 1 < changes_.size() ? std::min(changes_[i + 1].time, to) : to;
      if (end > start && !changes_[i].name.empty()) take(changes_[i].name, end - start);
    }
  }

  bool empty() const { return changes_.empty(); }

 private:
  struct Change {
    Time time;
    std::string name;
  };

  std::vector<Change> changes_;  // in time order
};

// Whether the job means an evaluation by this name.
bool names_validation(std::string_view phase);

}  // namespace gpuwhy::diagnose
