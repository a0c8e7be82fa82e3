#pragma once

#include "model/sample.h"

namespace gpuwhy::inline model {

// Moves a sample, with its readings and events, along the timeline.
inline void shift(Sample& sample, Duration by) {
  sample.time += by;
  for (Observation& observation : sample.observations) {
    for (Reading& reading : observation.readings) reading.time += by;
  }
  for (Event& event : sample.events) event.time += by;
}

}  // namespace gpuwhy::inline model
