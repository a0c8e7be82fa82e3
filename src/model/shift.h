#pragma once

#include "model/profile/stack.h"
#include "model/sample.h"

namespace gpuwhy::inline model {

// Moves a sample, with its readings, stacks and events, along the timeline.
inline void shift(Sample& sample, Duration by) {
  sample.time += by;
  for (Observation& observation : sample.observations) {
    for (Reading& reading : observation.readings) reading.time += by;
    if (!observation.stacks || by == 0s) continue;
    Stacks moved = *observation.stacks;
    for (StackSample& one : moved.samples) one.time += by;
    observation.stacks = std::make_shared<const Stacks>(std::move(moved));
  }
  for (Event& event : sample.events) event.time += by;
}

}  // namespace gpuwhy::inline model
