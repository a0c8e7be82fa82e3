#pragma once

#include <vector>

#include "diagnose/history/minute.h"
#include "diagnose/history/stretch_analyzer.h"

namespace gpuwhy::diagnose {

// Turns a segment of history into its summaries. The samples are judged now, while all their detail is at hand, since
// the means of a minute would hide a sawtooth and blur a stall.
class Downsampler {
 public:
  explicit Downsampler(TimeBase time_base);

  void add(const Sample& sample);

  // Call it once.
  std::vector<Sample> finish();

 private:
  void close_minute();

  StretchAnalyzer stretch_;
  Minute minute_;
  bool window_is_open_ = false;
  std::vector<Sample> summaries_;
};

}  // namespace gpuwhy::diagnose
