#pragma once

#include <vector>

#include "diagnose/history/minute.h"
#include "diagnose/history/stretch_judge.h"

namespace gpuwhy::diagnose {

// Turns a segment of history into its summaries. The samples are judged now, while all their detail is at hand, since
// the means of a minute would hide a sawtooth and blur a stall.
class Condenser {
 public:
  explicit Condenser(TimeBase time_base);

  void add(const Sample& sample);

  // Call it once.
  std::vector<Sample> finish();

 private:
  void close_minute();

  StretchJudge judge_;
  Minute minute_;
  bool window_is_open_ = false;
  std::vector<Sample> summaries_;
};

}  // namespace gpuwhy::diagnose
