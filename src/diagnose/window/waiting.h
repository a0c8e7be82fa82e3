#pragma once

#include <optional>

#include "diagnose/window/gpu_past.h"
#include "model/window.h"

// A kernel that only waits draws a fifth of a large GPU's power, and over half of a small one's. Where the power alone
// does not settle a window's state, the GPU's past and its peers may.
namespace gpuwhy::diagnose {

// One GPU, from window to window.
class WaitingSigns {
 public:
  // For a window that has its state. Sets its `may_be_waiting`.
  void observe(GpuWindow& window, const SeenBefore& seen);

  // For the same window, once all the GPUs' have been observed: whether it spins after all.
  bool show_a_spin(const GpuWindow& window, const Window& all);

 private:
  bool waits_for(const GpuWindow& peer, const GpuWindow& window) const;

  bool could_spin_ = false;
  bool has_lost_its_traffic_ = false;
  std::optional<Time> fell_at_;
  std::optional<double> spin_watts_;  // while it spins
};

// An unbroken stretch of windows that may be waiting.
struct LowPowerSpell {
  Time end;
  Stat watts;  // of the windows' means

  double seconds() const { return watts.seconds; }
};

class LowPowerSpells {
 public:
  void add(const GpuWindow& window);

  // One that is level, and long enough to stand in the way of an all-clear for this work.
  std::optional<LowPowerSpell> worth_telling(double work_seconds, Time work_end) const;

 private:
  LowPowerSpell open_;
  LowPowerSpell latest_;  // these two are level and long, or empty
  LowPowerSpell longest_;
};

}  // namespace gpuwhy::diagnose
