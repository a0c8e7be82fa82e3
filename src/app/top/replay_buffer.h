#pragma once

#include <string>
#include <vector>

#include "view/top/board.h"

namespace gpuwhy::app {

// A source kept in memory, compressed, so that a replay can go to any tick of it even if it came down a pipe.
class ReplayBuffer {
 public:
  // Fails once it is full.
  Result<> append(Sample sample);

  // The verdicts as of the newest tick.
  void set_verdicts(const view::Verdicts& verdicts);

  size_t size() const { return times_.size(); }
  Time time_at(size_t tick) const { return times_[tick]; }

  // The last tick that is not after `time`, or the first.
  size_t tick_at(Time time) const;

  Sample sample_at(size_t tick);
  view::Verdicts verdicts_at(size_t tick) const;

  // The ticks at which a finding appears, with the worst that does.
  const std::vector<std::pair<size_t, Severity>>& marks() const { return marks_; }

 private:
  std::vector<Time> times_;
  std::vector<std::string> frames_;
  std::vector<Sample> newest_;  // not yet in a frame
  size_t bytes_ = 0;
  std::vector<Sample> decoded_;
  size_t decoded_frame_ = SIZE_MAX;
  std::vector<std::pair<size_t, view::Verdicts>> verdicts_;
  std::vector<std::pair<size_t, Severity>> marks_;
};

}  // namespace gpuwhy::app
