#pragma once

#include <vector>

#include "diagnose/thresholds.h"
#include "model/stats.h"

namespace gpuwhy::diagnose {

// How far from the median of `history` is still usual. The spread is the median distance from the median, scaled to a
// standard deviation, so that one odd run neither hides a regression nor causes one. A few runs understate it, and are
// allowed for.
inline double baseline_tolerance(const std::vector<double>& history) {
  const double middle = *median(history);
  std::vector<double> distances;
  distances.reserve(history.size());
  for (const double value : history) distances.push_back(std::abs(value - middle));
  const double spread = std::max(1.4826 * *median(distances), threshold::kLeastSpread * middle);
  return threshold::kNoiseSigmas * spread * (1 + 3 / static_cast<double>(history.size()));
}

}  // namespace gpuwhy::diagnose
