#pragma once

#include <optional>
#include <utility>

#include "model/window.h"

namespace gpuwhy::diagnose {

// What a GPU's earlier windows show of how it looks at work and at rest. With few columns, that is all there is to hold
// a window against.
struct SeenBefore {
  std::optional<double> working_watts;        // the most
  std::optional<double> holding_watts;        // the least, with memory held and no work
  std::optional<double> working_clock;        // the highest
  std::optional<double> working_memory_busy;  // the most, since its memory was last free
  bool has_cooled_while_pinned = false;
};

class GpuPast {
 public:
  // Takes in a window before it is classified.
  SeenBefore add(const GpuWindow& window);

  // Forgets the peaks from before the last call: a watch of weeks must not hold one job to another's.
  void age_peaks() { earlier_ = std::exchange(peaks_, {}); }

 private:
  struct Peaks {
    std::optional<double> watts;
    std::optional<double> clock;
  };

  // A GPU that hangs reads exactly 100% with its memory unchanged, and cools within minutes.
  struct Cooling {
    double memory = -1;  // bytes; all else starts afresh when this changes
    double peak = 0;     // °C, in the current period
    double earlier_peak = 0;
    double period_seconds = 0;
    double pinned_seconds = 0;
    std::optional<double> cooled_from;  // °C
  };

  void follow_power(const GpuWindow& window);
  void follow_cooling(const GpuWindow& window);

  Peaks peaks_;
  Peaks earlier_;
  std::optional<double> previous_watts_;
  std::optional<double> holding_watts_;
  std::optional<double> memory_busy_;
  bool was_holding_ = false;
  Cooling cooling_;
};

// Every reading is 100%, and the memory in use does not change.
bool is_exactly_pinned(const GpuWindow& window);

}  // namespace gpuwhy::diagnose
