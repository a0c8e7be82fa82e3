#include <utility>
#include "diagnose/detect/detector.h"
#include "diagnose/detect/traced/traced_rules.h"
#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kAboutAsLong = 0.75;

// The time in which a GPU waits for a late rank is that rank's finding.
void report_communication(const Run& run, Findings& findings) {
  const std::optional<Finding> late = find_late_rank(run);
  Stat lengths;
  for (const GpuRun& gpu : run.gpus) {
    if (!gpu.whole.kernels.empty()) lengths.merge(Stat::of(trace_of(gpu).time.seconds(), 1));
  }
  for (const GpuRun& gpu : run.gpus) {
    const KernelTotals& trace = trace_of(gpu);
    if (!is_enough_to_judge(trace)) continue;
    const TimeSplit& time = trace.time;
    const double on_the_cpu = idle_seconds_in(trace, {IdleCause::Collective});
    const bool waits = late && std::ranges::count(late->waiting_gpus, gpu.whole.gpu) > 0;
    const double share = (time.communication + on_the_cpu) / time.seconds() -
                         (waits ? late->facts.number(Fact::TimeShare).value_or(0) : 0);
    if (share < threshold::kLossWorthTelling) continue;
    Finding& finding = findings.emplace_back(traced_finding(gpu, FindingId::CommunicationBound, Cause::None, share));
    const std::vector<KernelTime> kernels = kernels_by_name({&gpu, 1});
    const auto longest = std::ranges::find(kernels, KernelClass::Collective,
                                           [](const KernelTime& one) { return one.kernel->kernel_class; });
    // A rank whose trace is cut short may be the late one.
    const bool has_all_ranks = std::cmp_greater_equal(lengths.count, std::max(2, trace.world_size.value_or(0))) &&
                               lengths.min >= kAboutAsLong * lengths.max;
    if (!has_all_ranks) finding.confidence = lowered(finding.confidence);
    finding.facts.set(
        {{Fact::OverlapShare, ratio(time.overlapped_communication, time.overlapped_communication + time.communication)},
         {Fact::Kernel, longest != kernels.end() && time.communication >= on_the_cpu ? longest->kernel->name : ""},
         {Fact::HasAllRanks, has_all_ranks}});
  }
  if (late) findings.push_back(*late);
}

}  // namespace

// The other rules for traces are listed here too, since only a trace can show this finding.
template <>
Detectors detectors_of<FindingId::CommunicationBound>() {
  return {.of_the_run = {report_traced_gaps, report_traced_work, report_communication}};
}

}  // namespace gpuwhy::diagnose
