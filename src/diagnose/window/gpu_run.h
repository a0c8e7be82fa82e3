#pragma once

#include <optional>

#include "diagnose/account/owner_tally.h"
#include "diagnose/window/phases.h"
#include "diagnose/window/trace.h"
#include "diagnose/window/waiting.h"
#include "diagnose/window/work_span.h"

namespace gpuwhy::diagnose {

// One GPU over the whole source. A logger often runs before and after the job, so verdicts judge `active`.
struct GpuRun {
  GpuWindow whole;
  GpuWindow active;              // from the first work after the start-up to the last; all of it if there was none
  std::optional<WorkSpan> work;  // the same, to the exact reading
  GpuWindow fully_busy;          // those of its windows
  GpuWindow start_up;            // from when the job appears until `active`; empty if no start was seen
  GpuWindow latest;              // the last window
  Trace utilization;
  Trace power;
  std::vector<Phase> phases;
  OwnerParts owners;
  std::optional<SuspectSpell> suspect_spell;  // in which it may have hung
  bool is_short_work = false;                 // then `fully_busy` is worked out from `active`

  const Entity& gpu() const { return *whole.gpu; }
  // What the work looks like. For a GPU that is busy throughout, that is without the windows in which it starts and
  // stops.
  const GpuWindow& at_work() const;
  bool is_snapshot() const { return whole.ticks == 1 && whole.kernels.empty(); }
  double active_seconds() const { return work ? work->seconds : active.seconds; }
};

class GpuRunBuilder {
 public:
  void add(const GpuWindow& window);

  // No detector needs these two.
  void add_owners(const GpuWindow& window) { owners_.add(window); }
  void trace(const Observation& gpu, const Sample& sample);

  GpuRun build() const;

 private:
  // Which of the sums a window goes into.
  struct Sorting {
    PhaseKind phase = PhaseKind::Unknown;
    bool shows_work = false;
    bool fully_busy = false;

    bool operator==(const Sorting&) const = default;
  };

  struct Sums {
    GpuWindow before_first_work;
    GpuWindow active;
    GpuWindow since_last_work;
    GpuWindow fully_busy;
    PhaseTracker phases;

    void add(const GpuWindow& windows, Sorting sorting);
  };

  Sums sums_;
  // The latest windows that sort alike, not yet in the sums: one merge for each window then does the work of three.
  GpuWindow streak_;
  Sorting streak_sorting_;
  GpuWindow latest_;
  Trace utilization_;
  Trace power_;
  OwnerTally owners_;
  SuspectSpells suspect_spells_;
};

}  // namespace gpuwhy::diagnose
