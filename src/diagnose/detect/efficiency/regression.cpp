#include "diagnose/baseline/baseline_spread.h"
#include "diagnose/detect/detector.h"
#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {
namespace {

std::vector<double> history_of(Metric metric, const Run& run) {
  const Event* baseline = run.events.baseline_of(metric);
  return baseline != nullptr ? baseline_values(*baseline) : std::vector<double>{};
}

// As far as is known.
bool did_its_usual_work(const Run& run) {
  if (run.job.metrics().has(Metric::JobGeneratedTokens)) return false;
  const auto against_usual = ratio(run.job.work_done(), median(history_of(Metric::JobWorkDone, run)));
  return !against_usual || std::abs(*against_usual - 1) <= threshold::kSameWork;
}

void report_regression(const Run& run, Findings& findings) {
  if (run.job.exit_status() != 0.0) return;
  const auto throughput = run.job.throughput();
  // Throughput holds even when the length of the run changes. Wall time also sees a slow start or end, but means
  // something only for the same work.
  for (const Metric metric : {throughput ? throughput->metric : Metric::JobWallSeconds, Metric::JobWallSeconds}) {
    const std::vector<double> history = history_of(metric, run);
    const auto now = throughput && metric == throughput->metric ? throughput->per_second : run.job.wall_seconds();
    if (history.size() < threshold::kFewestBaselineRuns || !now) continue;
    const bool is_time = metric == Metric::JobWallSeconds;
    const double usual = *median(history);
    const double allowed = std::max(baseline_tolerance(history), is_time ? threshold::kLeastWallSeconds : 0);
    if ((is_time ? *now - usual : usual - *now) <= allowed) continue;
    if (is_time && !did_its_usual_work(run)) return;

    const double speed = is_time ? usual / *now : *now / usual;
    Finding finding{.id = FindingId::Regression,
                    .cause = is_time ? Cause::WallTime : Cause::Throughput,
                    .severity = Severity::Warning,
                    .confidence = history.size() >= 2 * size_t{threshold::kFewestBaselineRuns} && !is_time
                                      ? Confidence::High
                                      : Confidence::Medium,
                    .start = run.start,
                    .end = run.end,
                    .facts = {{Fact::Speed, speed},
                              {Fact::Measured, now},
                              {Fact::Usual, usual},
                              {Fact::Tolerance, allowed},
                              {Fact::Unit, is_time ? "seconds" : throughput->unit()},
                              {Fact::EarlierRuns, history.size()}}};
    // The time is not counted here: any other finding is its cause, and has it.
    for (const GpuRun& gpu : run.gpus) finding.gpus.push_back(gpu.whole.gpu);
    findings.push_back(std::move(finding));
    return;
  }
}

}  // namespace

template <>
Detectors detectors_of<FindingId::Regression>() {
  return {.of_a_watch = {make_workload_regression_detector}, .of_the_run = {report_regression}};
}

}  // namespace gpuwhy::diagnose
