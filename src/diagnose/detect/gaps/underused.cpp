#include "diagnose/detect/gaps/gaps.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/process_kinds.h"

namespace gpuwhy::diagnose {
namespace {

using namespace threshold;

// A display, and no job, may account for this little.
constexpr double kDesktopUtilization = 0.1;
constexpr double kDesktopMemory = 1 << 30;

// Gaps with no cause to be seen fit a slow input pipeline and light traffic alike, so the advice names both.
void add_what_the_host_shows(const GpuWindow& window, Finding& finding) {
  const auto main_cpu = window.host.mean(HostSignal::MainCpu);
  if (main_cpu) {
    finding.evidence.push_back(
        runs_a_model_server(window)
            ? "It is a model server, so the gaps are probably a lack of requests."
            : sprint("The host shows no cause: the process uses {} of a core, and has no busy workers.",
                     percent(*main_cpu)));
    finding.advice = {
        "If this serves requests, the traffic is light: batch them, or share the GPU.",
        "If it is a batch job, it waits for something else, such as the network or a lock. py-spy dump shows where."};
  } else {
    finding.evidence.emplace_back(
        "These readings have nothing from the job's CPU side, so they cannot show what it waits for.");
    finding.advice = {
        "For training, suspect the input pipeline first. For a server, this is just light traffic.",
        "Run 'gpuwhy explain' on that machine while the job runs: it sees the loader, the CPU quota and the storage."};
  }
}

// A run that is busy on the whole, but stops now and then.
std::optional<Finding> describe_pauses(const GpuRun& gpu) {
  const GpuWindow& active = gpu.active;
  const double share = active.share(State::Held) + active.share(State::Idle);
  const double seconds = share * active.seconds;
  if (seconds < kShortestDip || (share < kLossWorthTelling && seconds < kLongLoss) ||
      resolution(active) >= kCoarseSampling)
    return std::nullopt;
  const bool serious = share >= kLossWorthTelling && seconds >= kLongDip && !runs_a_model_server(active);
  Finding finding =
      finding_about(active, FindingId::Underused, serious ? Severity::Warning : Severity::Info, Confidence::Low);
  finding.seconds_lost = seconds;
  finding.summary = sprint("Busy, but with long pauses: they take {} of the time.", percent(share));
  finding.evidence = {sprint("They add up to {}, and the longest is {}. The readings show no cause.",
                             human_duration(seconds), human_duration(active.rhythm.longest_gap))};
  finding.advice = {
      "See what the job does then: evaluating on the CPU, saving, restarting its loaders, or waiting for another "
      "machine."};
  return finding;
}

}  // namespace

std::optional<Finding> describe_underused(const GapEpisodes& unexplained, const GpuRun& gpu) {
  if (!gpu.work || gpu.work->seconds < kShortestRun || gpu.active.ticks < 3) return std::nullopt;
  const WorkSpan& work = *gpu.work;
  const State state = gpu.active.state();
  if (state == State::CodecBound || state == State::TransferBound || state == State::LaunchBound ||
      larger(gpu.active.mean(Metric::Encoder), gpu.active.mean(Metric::Decoder)) > work.utilization) {
    return std::nullopt;
  }
  const bool throughout = work.utilization < kUnderusedUtilization;
  const bool for_a_while = unexplained.seconds > 0 && 1 - unexplained.idle_share() < kUnderusedWarning &&
                           unexplained.idle_seconds >= kLossWorthTelling * work.seconds &&
                           unexplained.seconds >= kShortestDip;
  if (!throughout && !for_a_while) return describe_pauses(gpu);

  GapEpisodes gaps = unexplained;
  if (throughout)
    gaps = {.episodes = {gpu.active, gpu.active, 1}, .seconds = work.seconds, .idle_seconds = work.idle_seconds()};
  Finding finding = gap_finding(FindingId::Underused, Cause::None, gaps, gpu);
  const Rhythm& rhythm = gpu.active.rhythm;
  const bool coarse = resolution(gpu.active) >= kCoarseSampling;
  // Steps leave many short gaps. A few long ones are separate jobs, requests or phases.
  const double long_pauses = gpu.active.share(State::Held) + gpu.active.share(State::Idle);
  const bool separate_runs = gpu.active.metrics.has(Metric::MemoryUsed) && gpu.active.share(State::Idle) >= kBurstPause;
  const bool irregular =
      !step_period(gpu.active) && (rhythm.longest_gap >= kBurstPause * work.seconds || long_pauses >= kBurstPause);
  const bool bursts = throughout && !coarse && (separate_runs || irregular);
  const bool low = !coarse && 1 - gaps.idle_share() < kUnderusedWarning;
  const bool lasting =
      bursts ? !separate_runs && work.seconds >= kLongUnderuse : throughout || gaps.seconds >= kLongDip;
  const bool maybe_a_desktop = gpu.active.coverage().is_gpu_only() && work.utilization < kDesktopUtilization &&
                               below(gpu.active.metrics.max(Metric::MemoryUsed), kDesktopMemory);
  finding.severity =
      low && lasting && !maybe_a_desktop && !runs_a_model_server(gpu.active) ? Severity::Warning : Severity::Info;
  if (separate_runs && !coarse) finding.evidence = {"Its memory is released in between, so these are separate runs."};
  finding.confidence = gpu.active.host.has(HostSignal::MainCpu) ? Confidence::Medium : Confidence::Low;
  finding.speedup.reset();  // there may be no more work to do
  finding.summary = sprint("{}: {}.", bursts ? "Used in bursts" : "Underused", idle_phrase(gaps, gpu));
  if (coarse) {
    finding.evidence.push_back(
        sprint("Readings are about {} apart, which shows how much it is used but not how a job runs.",
               human_duration(resolution(gpu.active))));
    finding.advice = {"To see why a job leaves it idle, run 'gpuwhy explain' on that machine while the job runs."};
  } else if (bursts) {
    const double busy = work.seconds * work.utilization / std::max(work.seconds - rhythm.gap_seconds, 1e-9);
    finding.evidence.push_back(sprint("Between pauses it is {} busy. The longest pause is {}.",
                                      percent(std::min(busy, 1.0)), human_duration(rhythm.longest_gap)));
    finding.advice = {
        "That is normal for a server or a series of short runs. If this is one job, see what it does in the pauses: "
        "loading, compiling, evaluating or saving."};
  } else {
    add_what_the_host_shows(gaps.episodes.total, finding);
  }
  return finding;
}

}  // namespace gpuwhy::diagnose
