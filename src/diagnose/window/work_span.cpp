#include "diagnose/window/work_span.h"

namespace gpuwhy::diagnose {

namespace {

// A context gives a faint blip as it is made and destroyed, which would put the idle time beside it into the work. This
// is that time at one end, or 0 if there is no such blip.
double gap_beside_blip(const WorkPattern::Edge& edge, double outer_pause, const GpuWindow& window) {
  if (edge.work_seconds == 0 || !window.work_pattern.worked_clearly || window.summarized) return 0;
  const double gap = edge.seconds - outer_pause - edge.work_seconds;
  return edge.work_seconds <= std::max(1.0, resolution(window)) && gap > resolution(window) / 2 ? gap : 0;
}

}  // namespace

std::optional<WorkSpan> work_span(const GpuWindow& window) {
  const WorkPattern& work_pattern = window.work_pattern;
  const Stat* utilization = window.metrics.find(Metric::Utilization);
  if (!work_pattern.worked || utilization == nullptr) return std::nullopt;
  const double lead_blip_gap = gap_beside_blip(work_pattern.faint_lead, work_pattern.lead, window);
  const double tail_blip_gap = gap_beside_blip(work_pattern.faint_tail, work_pattern.tail, window);
  const int gaps = work_pattern.gaps - (lead_blip_gap > 0 ? 1 : 0) - (tail_blip_gap > 0 ? 1 : 0);
  const double gap_seconds = work_pattern.gap_seconds - lead_blip_gap - tail_blip_gap;
  // One long gap is no pattern, and does not excuse another at the end.
  const double own_pause =
      gaps <= 0 ? 0 : 1.5 * std::min({work_pattern.longest_gap, gap_seconds, 2 * gap_seconds / gaps});
  const auto left_out = [&](double pause) { return pause > own_pause ? pause : 0; };
  WorkSpan span{.left_out_before = lead_blip_gap > 0 ? work_pattern.faint_lead.seconds : left_out(work_pattern.lead),
                .left_out_after = tail_blip_gap > 0 ? work_pattern.faint_tail.seconds : left_out(work_pattern.tail)};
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
