#pragma once

#include <functional>
#include <map>
#include <optional>

#include "diagnose/window/entity_stats.h"
#include "model/entity_lookup.h"

namespace gpuwhy::diagnose {

// The engine's first stage: reduces samples to windows of a few seconds, each GPU with a state. A window ends at a
// tick, so with slow sampling it is one tick.
class Windower {
 public:
  using Sink = std::function<void(const Window&)>;

  void add(const Sample& sample, const Sink& sink);

  // Ends the window being filled, however short.
  void flush(const Sink& sink);

 private:
  struct GpuPast {
    double highest_watts = 0;
    std::optional<Time> last_work;
  };

  EntityStatsById entities_;
  EntityLookup<EntityStats> entity_lookup_;
  std::map<std::string, GpuPast> pasts_;
  EntityLookup<GpuPast> past_lookup_;
  Window window_;  // kept only for its memory
  std::optional<Time> end_;
  double seconds_ = 0;
};

}  // namespace gpuwhy::diagnose
