#pragma once

#include <string>
#include <vector>

#include "collect/drm/cards.h"
#include "collect/drm/sysfs.h"

namespace gpuwhy::collect::intel {

// The clock, the throttle reasons and the idle time of the first GT: the unit that renders and computes.
// i915 and xe tell the same things under other names.
class Gt {
 public:
  Gt(const drm::Card& card, const drm::Sysfs& device);

  void read_clock(Observation& gpu, Time now) const;
  void read_throttles(Observation& gpu, Time now) const;

  // The share of time since the last call in which it was out of its idle state; on several tiles, the busiest's.
  Measured awake_share(Time now);
  void pause() { idle_read_at_.reset(); }

 private:
  drm::Sysfs clocks_;
  std::string clock_prefix_;
  std::string clock_suffix_;
  std::string highest_name_;
  std::string reason_prefix_;
  drm::Sysfs reasons_;
  std::vector<std::string> reason_names_;
  drm::Sysfs idle_base_;
  std::vector<std::string> idle_files_;
  std::vector<double> idle_seconds_;
  std::optional<Time> idle_read_at_;
};

}  // namespace gpuwhy::collect::intel
