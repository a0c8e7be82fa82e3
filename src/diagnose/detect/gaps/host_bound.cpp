#include "diagnose/detect/gaps/gaps.h"
#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {

Finding describe_host_bound(Cause cause, const GapEpisodes& gaps, const GpuRun& gpu) {
  const JobLoad load(gaps.episodes.total);
  Finding finding = gap_finding(FindingId::HostBound, cause, gaps, gpu);
  // A thread that spins while it waits looks just as busy, so only a profile can make this certain.
  finding.confidence = Confidence::Medium;
  const int pid = gaps.episodes.total.tenants.front().described().pid.value_or(0);
  const char* loaders = load.has_workers() ? "its workers have time to spare" : "it has no loader processes";
  if (cause == Cause::SingleThread) {
    finding.summary = sprint("Held back by one CPU thread: {}.", idle_phrase(gaps, gpu));
    finding.evidence.push_back(
        sprint("The process is busy on one core meanwhile ({} CPU), and {}.", percent(load.main_cpu), loaders));
    finding.advice = {sprint("See what it does between kernels: py-spy top --pid {}", pid),
                      "If that is preparing data, move it out of the loop. If it is Python overhead, use a larger "
                      "batch, torch.compile or CUDA graphs."};
  } else {
    finding.summary = sprint("Held back by work on the CPU: {}.", idle_phrase(gaps, gpu));
    finding.evidence.push_back(
        sprint("The process itself keeps {} busy, and {}.", counted(load.main_cpu, "core"), loaders));
    finding.advice = {
        "Look for an optimizer or layers offloaded to the CPU, or preprocessing in threads, and move that work to the "
        "GPU if memory allows.",
        sprint("See which it is: py-spy top --native --pid {}", pid)};
  }
  if (at_least(load[HostSignal::Throttled], threshold::kQuotaHit)) {
    finding.evidence.push_back(sprint("Its CPU quota of {} runs out in {} of the periods.",
                                      counted(load[HostSignal::QuotaCores].value_or(0), "core"),
                                      percent(*load[HostSignal::Throttled])));
    finding.advice.emplace(finding.advice.begin(), "Raise the job's CPU limit.");
  } else if (at_least(load[HostSignal::MainRunQueue], 0.25)) {
    finding.evidence.push_back(
        sprint("It also waits for a free core {} of the time.", percent(*load[HostSignal::MainRunQueue])));
  }
  return finding;
}

}  // namespace gpuwhy::diagnose
