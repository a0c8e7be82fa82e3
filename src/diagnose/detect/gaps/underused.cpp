#include "diagnose/detect/common_facts.h"
#include "diagnose/detect/gaps/gaps.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/process_kinds.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kBurstPause = 0.25;  // of the run: one pause this long means bursts, not steps
constexpr double kLongDip = 120;      // seconds; longer than most evaluation passes
constexpr double kUnderusedUtilization = 0.70;
constexpr double kUnderusedWarning = 0.50;
constexpr double kShortestDip = 20;     // of low use within a busy run
constexpr double kLongUnderuse = 3600;  // bursts for this long are a waste, whatever their reason

// A display, and no job, may account for this little.
constexpr double kDesktopUtilization = 0.1;
constexpr double kDesktopMemory = 1 << 30;

// A run that is busy on the whole, but stops now and then.
std::optional<Finding> describe_pauses(const GpuRun& gpu) {
  const GpuWindow& active = gpu.active;
  const double share = active.share(State::Held) + active.share(State::Idle);
  const double seconds = share * active.seconds;
  if (seconds < kShortestDip || (share < threshold::kLossWorthTelling && seconds < threshold::kLongLoss) ||
      resolution(active) >= threshold::kCoarseSampling)
    return std::nullopt;
  const bool serious = share >= threshold::kLossWorthTelling && seconds >= kLongDip && !runs_a_model_server(active);
  Finding finding =
      finding_about(active, FindingId::Underused, serious ? Severity::Warning : Severity::Info, Confidence::Low);
  finding.seconds_lost = seconds;
  finding.facts = {{Fact::Pattern, "pauses"},
                   {Fact::IdleShare, share},
                   {Fact::Seconds, active.seconds},
                   {Fact::PauseSeconds, seconds},
                   {Fact::LongestSeconds, active.work_pattern.longest_gap}};
  return finding;
}

}  // namespace

std::optional<Finding> describe_underused(const GapEpisodes& unexplained, const GpuRun& gpu) {
  if (!gpu.work || gpu.work->seconds < threshold::kShortestRun || gpu.active.ticks < 3) return std::nullopt;
  const WorkSpan& work = *gpu.work;
  const State state = gpu.active.state();
  if (state == State::CodecBound || state == State::TransferBound || state == State::LaunchBound ||
      larger(gpu.active.mean(Metric::Encoder), gpu.active.mean(Metric::Decoder)) > work.utilization) {
    return std::nullopt;
  }
  const bool throughout = work.utilization < kUnderusedUtilization;
  const bool for_a_while = unexplained.seconds > 0 && 1 - unexplained.idle_share() < kUnderusedWarning &&
                           unexplained.idle_seconds >= threshold::kLossWorthTelling * work.seconds &&
                           unexplained.seconds >= kShortestDip;
  if (!throughout && !for_a_while) return describe_pauses(gpu);

  GapEpisodes gaps = unexplained;
  if (throughout)
    gaps = {.episodes = {gpu.active, gpu.active, 1}, .seconds = work.seconds, .idle_seconds = work.idle_seconds()};
  Finding finding = gap_finding(FindingId::Underused, Cause::None, gaps, gpu);
  const WorkPattern& work_pattern = gpu.active.work_pattern;
  const bool coarse = resolution(gpu.active) >= threshold::kCoarseSampling;
  // Steps leave many short gaps. A few long ones are separate jobs, requests or phases.
  const double long_pauses = gpu.active.share(State::Held) + gpu.active.share(State::Idle);
  const bool separate_runs = gpu.active.metrics.has(Metric::MemoryUsed) && gpu.active.share(State::Idle) >= kBurstPause;
  const bool irregular = !step_period(gpu.active) &&
                         (work_pattern.longest_gap >= kBurstPause * work.seconds || long_pauses >= kBurstPause);
  const bool bursts = throughout && !coarse && (separate_runs || irregular);
  const bool low = !coarse && 1 - gaps.idle_share() < kUnderusedWarning;
  const bool lasting =
      bursts ? !separate_runs && work.seconds >= kLongUnderuse : throughout || gaps.seconds >= kLongDip;
  const bool maybe_a_desktop = gpu.active.coverage().is_gpu_only() && work.utilization < kDesktopUtilization &&
                               below(gpu.active.metrics.max(Metric::MemoryUsed), kDesktopMemory);
  finding.severity =
      low && lasting && !maybe_a_desktop && !runs_a_model_server(gpu.active) ? Severity::Warning : Severity::Info;
  finding.confidence = gpu.active.host.has(HostSignal::MainCpu) ? Confidence::Medium : Confidence::Low;
  finding.speedup.reset();  // there may be no more work to do
  finding.facts.set(
      {{Fact::Pattern, bursts ? "bursts" : "gaps"}, {Fact::ReadingInterval, coarse_interval(gpu.active)}});
  if (gpu.active.metrics.has(Metric::MemoryUsed) && !coarse) finding.facts.set(Fact::IsSeparateRuns, separate_runs);
  if (!gaps.episodes.total.processes.empty())
    finding.facts.set(Fact::IsModelServer, runs_a_model_server(gaps.episodes.total));
  if (bursts) {
    const double working = work_pattern.seconds - work_pattern.lead - work_pattern.tail - work_pattern.gap_seconds;
    const double busy = work.seconds * work.utilization / std::max(working, 1e-9);
    finding.facts.set(
        {{Fact::BurstUtilization, std::min(busy, 1.0)}, {Fact::LongestSeconds, work_pattern.longest_gap}});
  }
  return finding;
}

template <>
Detectors detectors_of<FindingId::Underused>() {
  return {};  // the detector of `input-starved` finds it too
}

}  // namespace gpuwhy::diagnose
