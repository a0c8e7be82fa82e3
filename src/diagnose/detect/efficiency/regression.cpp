#include "base/text.h"
#include "diagnose/baseline/baseline_spread.h"
#include "diagnose/detect/detectors.h"
#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {
namespace {

using namespace threshold;

std::vector<double> history_of(Metric metric, const Run& run) {
  const Event* baseline = run.events.baseline_of(metric);
  return baseline != nullptr ? baseline_values(*baseline) : std::vector<double>{};
}

// As far as is known.
bool did_its_usual_work(const Run& run) {
  if (run.job.metrics().has(Metric::JobGeneratedTokens)) return false;
  const auto against_usual = ratio(run.job.work_done(), median(history_of(Metric::JobWorkDone, run)));
  return !against_usual || std::abs(*against_usual - 1) <= kSameWork;
}

}  // namespace

void report_regression(const Run& run, Findings& findings) {
  if (run.job.exit_status() != 0.0) return;
  const auto throughput = run.job.throughput();
  // Throughput holds even when the length of the run changes. Wall time also sees a slow start or end, but means
  // something only for the same work.
  for (const Metric metric : {throughput ? throughput->metric : Metric::JobWallSeconds, Metric::JobWallSeconds}) {
    const std::vector<double> history = history_of(metric, run);
    const auto now = throughput && metric == throughput->metric ? throughput->per_second : run.job.wall_seconds();
    if (history.size() < kFewestBaselineRuns || !now) continue;
    const bool is_time = metric == Metric::JobWallSeconds;
    const double usual = *median(history);
    const double allowed = std::max(baseline_tolerance(history), is_time ? kLeastWallSeconds : 0);
    if ((is_time ? *now - usual : usual - *now) <= allowed) continue;
    if (is_time && !did_its_usual_work(run)) return;

    const double speed = is_time ? usual / *now : *now / usual;
    const auto show = [&](double value) {
      return is_time ? human_duration(value) : sprint("{} {}/s", human_number(value), throughput->unit());
    };
    Finding finding{
        .id = FindingId::Regression,
        .cause = is_time ? Cause::WallTime : Cause::Throughput,
        .severity = Severity::Warning,
        .confidence =
            history.size() >= 2 * size_t{kFewestBaselineRuns} && !is_time ? Confidence::High : Confidence::Medium,
        .start = run.start,
        .end = run.end,
        .summary = sprint("Slower than this workload usually is: {} of its usual speed.", percent(speed)),
        .evidence = {sprint("This run: {}. Its last {} runs on the same hardware: a median of {}, and up to {} off is "
                            "their own spread.",
                            show(*now), history.size(), show(usual), show(allowed))},
        .advice = {is_time
                       ? "If it simply had more to do, have it report tokens=N or samples=N, or give it another --name."
                       : "Look at what changed: the code, the data, the machine, or its neighbours.",
                   "With a recording of a good run: gpuwhy compare GOOD THIS"}};
    // The time is not counted here: any other finding is its cause, and has it.
    for (const GpuRun& gpu : run.gpus) finding.gpus.push_back(gpu.whole.gpu);
    findings.push_back(std::move(finding));
    return;
  }
}

}  // namespace gpuwhy::diagnose
