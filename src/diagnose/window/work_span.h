#pragma once

#include <optional>

#include "model/window.h"

namespace gpuwhy::diagnose {

// The time from the first work to the last. A pause at either end stays in if it is no longer than the job's own.
struct WorkSpan {
  double seconds = 0;
  double utilization = 0;
  double left_out_before = 0;
  double left_out_after = 0;

  double idle_seconds() const { return seconds * (1 - utilization); }
};

// Nothing if there was no work.
std::optional<WorkSpan> work_span(const GpuWindow& window);

// Seconds from one step to the next, if the steps are regular and the readings fine enough to show them.
std::optional<double> step_period(const GpuWindow& window);

// Seconds between utilization readings.
inline double resolution(const GpuWindow& window) { return window.coverage().resolution; }

}  // namespace gpuwhy::diagnose
