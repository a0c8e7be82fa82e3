#include "diagnose/detect/common_facts.h"
#include "diagnose/detect/detector.h"
#include "diagnose/profile/where.h"
#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kShortestSlowStart = 20;  // seconds; importing a framework and creating a context take about 10
constexpr double kShortestCompile = 10;
constexpr double kLargePart = 1.0 / 3;  // of the job's time
constexpr double kLoadingRate = 20e6;   // bytes a second from storage

// What most of the idle time went to, if that is something that only a start does.
Cause cause_in_stacks(const GpuWindow& start) {
  if (start.profile.totals().seconds < start.seconds / 2) return Cause::None;
  StackTimes stacks = time_by_stack(start.profile);
  // A loader's batches are the job's data, and not what it starts from.
  for (StackTime& time : stacks) {
    if (time.activity == Activity::Data && time.step != Step::Read) time.activity = Activity::OwnCode;
  }
  const auto activity = main_activity_of(stacks);
  if (activity == Activity::Compile) return Cause::Compile;
  return activity == Activity::Import ? Cause::Import : activity == Activity::Data ? Cause::Load : Cause::None;
}

// A watch that falls wholly within a start sees a GPU that only holds memory.
void report_start_under_way(const GpuRun& gpu, Findings& findings) {
  const Cause cause =
      gpu.work || gpu.whole.seconds < threshold::kShortestRun ? Cause::None : cause_in_stacks(gpu.whole);
  if (cause == Cause::None) return;
  Finding finding =
      finding_about(gpu.whole, cause, gpu.whole.seconds >= threshold::kLongLoss ? Severity::Warning : Severity::Info,
                    Confidence::High);
  finding.seconds_lost = gpu.whole.seconds;
  finding.facts = {{Fact::Seconds, gpu.whole.seconds}, {Fact::HasWorked, false}};
  add_where(finding, gpu.whole);
  findings.push_back(std::move(finding));
}

void report_slow_starts(const Run& run, Findings& findings) {
  for (const GpuRun& gpu : run.gpus) {
    report_start_under_way(gpu, findings);
    const GpuWindow& start = gpu.start_up;
    const double share = ratio(start.seconds, start.seconds + gpu.active_seconds()).value_or(0);
    // Without the memory, a logger that was started early looks the same.
    const bool has_job = start.metrics.has(Metric::MemoryUsed) || !start.processes.empty();
    const Cause seen = cause_in_stacks(start);
    if (start.seconds < (seen == Cause::Compile ? kShortestCompile : kShortestSlowStart) || share < kLargePart ||
        !has_job || start.averaged)
      continue;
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
    finding.cause = seen == Cause::None && at_least(read_rate, kLoadingRate) ? Cause::Load : seen;
    add_where(finding, start);
    findings.push_back(std::move(finding));
  }
}

}  // namespace

template <>
Detectors detectors_of<FindingId::SlowStart>() {
  return {.of_the_run = {report_slow_starts}};
}

}  // namespace gpuwhy::diagnose
