#include "diagnose/window/work_span.h"

namespace gpuwhy::diagnose {

std::optional<WorkSpan> work_span(const GpuWindow& window) {
  const Rhythm& rhythm = window.rhythm;
  const Stat* utilization = window.metrics.find(Metric::Utilization);
  if (!rhythm.worked || utilization == nullptr) return std::nullopt;
  // One long gap is no rhythm, and does not excuse another at the end.
  const double own_pause =
      rhythm.gaps == 0 ? 0 : 1.5 * std::min(rhythm.longest_gap, 2 * rhythm.gap_seconds / rhythm.gaps);
  WorkSpan span{.left_out_before = rhythm.lead > own_pause ? rhythm.lead : 0,
                .left_out_after = rhythm.tail > own_pause ? rhythm.tail : 0};
  span.seconds = std::max(0.0, rhythm.seconds - span.left_out_before - span.left_out_after);
  span.utilization =
      span.seconds > 0 ? std::min(utilization->sum / span.seconds, utilization->max) : utilization->mean();
  return span;
}

std::optional<double> step_period(const GpuWindow& window) {
  const Rhythm& rhythm = window.rhythm;
  const auto span = work_span(window);
  if (!span || rhythm.gaps < 2) return std::nullopt;
  const double gap = rhythm.gap_seconds / rhythm.gaps;
  // With a pause at either end, the readings hold one step more than they have gaps.
  const int extra = rhythm.lead + rhythm.tail > 0 ? 1 : 0;
  const double period = (rhythm.seconds - rhythm.lead - rhythm.tail + extra * gap) / (rhythm.gaps + extra);
  const bool regular = rhythm.longest_gap <= 2 * gap;
  const bool gaps_are_the_idle_time = rhythm.gap_seconds >= 0.4 * span->idle_seconds();
  // Readings over a second apart each see only a moment, and beat against the steps.
  const bool resolved = resolution(window) <= std::min(period / 4, 1.1);
  return regular && gaps_are_the_idle_time && resolved ? std::optional(period) : std::nullopt;
}

}  // namespace gpuwhy::diagnose
