#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/window.h"

namespace gpuwhy::diagnose {

// One entity's readings within the window being filled. Counters become rates.
class EntityStats {
 public:
  void add(const Observation& observation, const Sample& sample);

  // Hands over the window so far, and starts the next.
  GpuWindow take() { return std::exchange(window_, {}); }

  // The same, into a window whose memory is then used again.
  void take_into(GpuWindow& window) {
    std::swap(window, window_);
    window_.clear();
  }
  void restart() { window_.clear(); }

  bool seen() const { return !window_.empty(); }
  const EntityPtr& entity() const { return window_.gpu; }
  const StatSet<Metric>& metrics() const { return window_.metrics; }
  Time start() const { return window_.start; }
  Time end() const { return window_.end; }
  Time first_seen() const { return first_seen_; }  // in this window or an earlier one

 private:
  void add_counter(const Reading& reading, const Sample& sample);

  GpuWindow window_;               // for other entities too, whose `gpu` is then the entity itself
  std::vector<Reading> counters_;  // the last reading of each
  Time first_seen_ = Time::max();
  Metric ignored_ = Metric::Count;  // one that this product gives as 0 whatever it does
};

// By id, so that the order of a sample's observations cannot change a result.
using EntityStatsById = std::map<std::string, EntityStats, std::less<>>;

}  // namespace gpuwhy::diagnose
