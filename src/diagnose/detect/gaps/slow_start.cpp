#include "diagnose/detect/common_facts.h"
#include "diagnose/detect/detector.h"
#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kShortestSlowStart = 20;  // seconds; importing a framework and creating a context take about 10
constexpr double kLargePart = 1.0 / 3;     // of the job's time
constexpr double kLoadingRate = 20e6;      // bytes a second from storage

void report_slow_starts(const Run& run, Findings& findings) {
  for (const GpuRun& gpu : run.gpus) {
    const GpuWindow& start = gpu.start_up;
    const double share = ratio(start.seconds, start.seconds + gpu.active_seconds()).value_or(0);
    // Without the memory, a logger that was started early looks the same.
    const bool has_job = start.metrics.has(Metric::MemoryUsed) || !start.processes.empty();
    if (start.seconds < kShortestSlowStart || share < kLargePart || !has_job || start.averaged) continue;
    const auto read_rate = start.host.mean(HostSignal::ReadRate);
    Finding finding = finding_about(start, FindingId::SlowStart,
                                    start.seconds >= threshold::kLongLoss ? Severity::Warning : Severity::Info,
                                    start.processes.empty() ? Confidence::Medium : Confidence::High);
    finding.job = gpu.active.job();
    finding.seconds_lost = start.seconds * (1 - start.mean(Metric::Utilization).value_or(0));
    finding.facts = {{Fact::Seconds, start.seconds},
                     {Fact::TimeShare, share},
                     {Fact::ActiveSeconds, gpu.active_seconds()},
                     {Fact::Utilization, start.mean(Metric::Utilization)},
                     {Fact::ReadRate, read_rate}};
    if (at_least(read_rate, kLoadingRate)) finding.cause = Cause::Load;
    findings.push_back(std::move(finding));
  }
}

}  // namespace

template <>
Detectors detectors_of<FindingId::SlowStart>() {
  return {.of_the_run = {report_slow_starts}};
}

}  // namespace gpuwhy::diagnose
