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
struct SuspectSpell {
  Time end;
  double seconds = 0;
  double spun_seconds = 0;
  unsigned windows = 0;
  bool ends_the_work = false;
  Stat watts;  // of the windows' means, without the first, in which the power falls
};

class SuspectSpells {
 public:
  void add(const GpuWindow& window);

  // One of them, if they stand in the way of an all-clear for this work.
  std::optional<SuspectSpell> worth_telling(double work_seconds, Time work_end) const;

 private:
  SuspectSpell open_;
  double counted_of_open_ = 0;  // seconds
  SuspectSpell latest_;         // the rest is of those that count: long, and spinning or level
  SuspectSpell longest_;
  double seconds_ = 0;
};

}  // namespace gpuwhy::diagnose
