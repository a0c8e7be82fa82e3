#include "diagnose/window/work_span.h"

namespace gpuwhy::diagnose {

std::optional<WorkSpan> work_span(const GpuWindow& window) {
  const WorkPattern& work_pattern = window.work_pattern;
  const Stat* utilization = window.metrics.find(Metric::Utilization);
  if (!work_pattern.worked || utilization == nullptr) return std::nullopt;
  // One long gap is no pattern, and does not excuse another at the end.
  const double own_pause = work_pattern.gaps == 0 ? 0
                                                  : 1.5 * std::min(work_pattern.longest_gap,
                                                                   2 * work_pattern.gap_seconds / work_pattern.gaps);
  WorkSpan span{.left_out_before = work_pattern.lead > own_pause ? work_pattern.lead : 0,
                .left_out_after = work_pattern.tail > own_pause ? work_pattern.tail : 0};
  // A context gives a faint blip as it is made and destroyed, which would put the idle time beside it into the work.
  const auto leave_out_blip = [&](const WorkPattern::Edge& edge, double outer_pause, double& left_out) {
    const bool is_a_blip = edge.work_seconds > 0 && edge.work_seconds <= std::max(1.0, resolution(window)) &&
                           edge.seconds - outer_pause - edge.work_seconds > resolution(window) / 2;
    if (is_a_blip && work_pattern.worked_clearly && !window.summarized) left_out = edge.seconds;
  };
  leave_out_blip(work_pattern.faint_lead, work_pattern.lead, span.left_out_before);
  leave_out_blip(work_pattern.faint_tail, work_pattern.tail, span.left_out_after);
  span.seconds = std::max(0.0, work_pattern.seconds - span.left_out_before - span.left_out_after);
  span.utilization =
      span.seconds > 0 ? std::min(utilization->sum / span.seconds, utilization->max) : utilization->mean();
  return span;
}

std::optional<double> step_period(const GpuWindow& window) {
  constexpr int kFewestGaps = 3;  // any two are regular
  const WorkPattern& work_pattern = window.work_pattern;
  const auto span = work_span(window);
  if (!span || work_pattern.gaps < kFewestGaps) return std::nullopt;
  const double gap = work_pattern.gap_seconds / work_pattern.gaps;
  // With a pause at either end, the readings hold one step more than they have gaps.
  const int extra = work_pattern.lead + work_pattern.tail > 0 ? 1 : 0;
  const double period =
      (work_pattern.seconds - work_pattern.lead - work_pattern.tail + extra * gap) / (work_pattern.gaps + extra);
  const bool regular = work_pattern.longest_gap <= 2 * gap && work_pattern.longest_spell <= 2 * (period - gap);
  const bool gaps_are_the_idle_time = work_pattern.gap_seconds >= 0.4 * span->idle_seconds();
  // Readings over a second apart each see only a moment, and beat against the steps.
  const bool resolved = resolution(window) <= std::min(period / 4, 1.1);
  return regular && gaps_are_the_idle_time && resolved ? std::optional(period) : std::nullopt;
}

}  // namespace gpuwhy::diagnose
