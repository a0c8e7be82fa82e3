#include "diagnose/account/owners.h"
#include "diagnose/detect/detectors.h"
#include "diagnose/detect/episodes.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/process_kinds.h"
#include "model/gpu_models.h"

namespace gpuwhy::diagnose {
namespace {

using namespace threshold;

// Holding memory is what a display server or the MPS server is for.
bool is_exempt(const Tenant& tenant) {
  return tenant.client->graphics_only || (tenant.process && tenant.process->name.starts_with("nvidia-cuda-mps"));
}

// Drivers before R510 count their own reserved memory as used, and a desktop holds some too. With no process to
// point at, less than this could be either.
constexpr double kUnattributedBytes = 1.5 * kGiB;

bool is_held_by_a_job(const GpuWindow& window) {
  if (window.share(State::Held) < 1) return false;
  // Where the kernel manages the GPU's memory, it may be caching files there.
  if (window.tenants.empty() && has_coherent_memory(*window.gpu)) return false;
  if (window.tenants.empty()) return at_least(window.mean(Metric::MemoryUsed), kUnattributedBytes);
  return !std::ranges::all_of(window.tenants, is_exempt) ||
         at_least(occupancy_of(window).unlisted_bytes(), kUnattributedBytes);
}

// Given to pods, of which none has a process on it.
bool is_only_allocated(const GpuWindow& window) {
  if (window.tenants.empty() && !window.job().empty()) return window.share(State::Idle) == 1;
  return !window.allocations.empty() && !window.rhythm.worked && std::ranges::all_of(window.tenants, is_exempt) &&
         occupancy_of(window).idle_allocations().size() == window.allocations.size();
}

// A process answers for its own memory, and not for that of others who cannot be seen or were not chosen.
double held_bytes(const GpuWindow& episode) {
  const Occupancy occupancy = occupancy_of(episode);
  double own = 0;
  for (const Tenant& tenant : episode.tenants)
    own += tenant.process && !is_exempt(tenant) ? tenant.memory_bytes.value_or(0) : 0;
  const bool among_others = occupancy.hidden_bytes() || (occupancy.is_partial() && occupancy.excess_bytes());
  return own > 0 && among_others ? own : episode.metrics.max(Metric::MemoryUsed).value_or(0);
}

bool is_long(const GpuWindow& episode) {
  return episode.seconds >= kIdleHeld - 1 && episode.ticks >= 2 * uint64_t{kFewestReadings};
}

void describe_holder(const GpuWindow& episode, Finding& finding) {
  const auto holder = std::ranges::find_if_not(episode.tenants, is_exempt);
  if (holder == episode.tenants.end() || !holder->process) {
    finding.evidence.emplace_back(occupancy_of(episode).hidden_bytes()
                                      ? "It is held by processes that are not visible from here."
                                      : "These readings do not show which process holds it.");
    if (!episode.allocations.empty())
      finding.evidence.push_back(sprint("The GPU is allocated to {}.", owners_label(episode.allocations)));
    finding.advice.emplace_back(
        "Run 'gpuwhy status' on that machine, outside any container, to see who does. It is often a notebook, a "
        "waiting server, or a job that did not exit.");
    return;
  }
  const Entity& process = *holder->process;
  std::string who = sprint("It is held by {}", process_label(process, 60));
  if (!process.user.empty()) who += sprint(" of user {}", process.user);
  if (const std::string owner = process.belongs_to.label(); !owner.empty()) who += " in " + owner;
  if (process.started && *process.started <= episode.end)
    who += sprint(", which has run for {}", human_duration(to_seconds(episode.end - *process.started)));
  finding.evidence.push_back(who + ".");
  if (const auto hidden = occupancy_of(episode).hidden_bytes())
    finding.evidence.push_back(
        sprint("Another {} is held by processes that are not visible from here.", human_bytes(*hidden)));
  if (at_least(episode.host.mean(HostSignal::MainCpu), 0.5)) {
    finding.evidence.push_back(
        sprint("That process is busy on the CPU ({}).", counted(*episode.host.mean(HostSignal::MainCpu), "core")));
    finding.advice.emplace_back(
        "It may be loading, compiling or preprocessing, or its model may have been left on the CPU.");
  } else if (is_model_server(*holder)) {
    finding.severity = Severity::Info;
    finding.advice.emplace_back(
        "This is a model server with no requests: spare capacity, if another job needs the GPU.");
  } else {
    finding.advice.emplace_back("If its owner has finished with it, ending it frees the GPU.");
  }
}

class IdleHeldDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& /*all*/) override {
    const bool held = is_held_by_a_job(window);
    spells_.observe(window, held);
    // The next pod does not answer for the time of the last.
    const GpuWindow& open = allocated_.open();
    allocated_.observe(window, !held && is_only_allocated(window) &&
                                   (open.empty() || open.allocations.front()->id == window.allocations.front()->id));
    if (held) since_work_.merge(window);
    if (window.rhythm.worked && !since_work_.empty()) since_work_ = {};
  }

  bool reads_summaries() const override { return true; }

  void report(const GpuRun& gpu, const Run& run, Findings& findings) const override {
    report_allocated(gpu, run, findings);
    EpisodeSum spells = spells_.sum();
    const bool suspected = spells.count == 0;
    if (suspected) {
      if (!is_suspect(gpu)) return;
      spells.add(since_work_);
    }
    const bool coarse = resolution(spells.total) >= kCoarseSampling;
    Finding finding = finding_about(spells.total, FindingId::IdleHeld, suspected ? Severity::Info : Severity::Warning,
                                    suspected ? Confidence::Low
                                    : coarse  ? Confidence::Medium
                                              : Confidence::High);
    finding.suspected = suspected;
    finding.seconds_lost = spells.total.seconds;
    finding.summary = sprint("Holding {}{} with no work for {}.", spells.count > 1 ? "up to " : "",
                             human_bytes(held_bytes(spells.total)), human_duration(spells.total.seconds));
    if (suspected && gpu.work)
      finding.summary = sprint("It stopped working, and has held {} with no work for {} since.",
                               human_bytes(held_bytes(since_work_)), human_duration(since_work_.seconds));
    if (spells.count > 1) {
      finding.evidence.push_back(sprint("That is {} spells. The longest lasted {}, from {}.", spells.count,
                                        human_duration(spells.longest.seconds), run.when(spells.longest.start)));
    }
    if (coarse)
      finding.evidence.push_back(sprint("Readings are about {} apart, so brief work between them would not show.",
                                        human_duration(resolution(spells.total))));
    // Whoever holds it now is the one to ask.
    describe_holder(is_long(spells_.open()) ? spells_.open() : spells.longest, finding);
    if (suspected) finding.advice = {"It may only be pausing. Watching with --for 15m would settle it."};
    if (suspected && gpu.work)
      finding.advice.emplace_back("If it should still be working, it may be deadlocked: py-spy dump shows where.");
    findings.push_back(std::move(finding));
  }

 private:
  void report_allocated(const GpuRun& gpu, const Run& run, Findings& findings) const {
    EpisodeSum spells = allocated_.sum();
    const bool suspected = spells.count == 0;
    if (suspected) {
      const GpuWindow& open = allocated_.open();
      if (open.ticks < 3 || open.seconds < (gpu.work ? kStopped : kSuspicion - 0.5)) return;
      spells.add(open);
    }
    const GpuWindow& longest = spells.longest;
    Finding finding = finding_about(spells.total, FindingId::IdleHeld, suspected ? Severity::Info : Severity::Warning,
                                    suspected ? Confidence::Low : Confidence::High);
    finding.cause = Cause::Allocated;
    finding.job = JobKey::parse(owners_label(longest.allocations));
    finding.suspected = suspected;
    finding.seconds_lost = spells.total.seconds;
    finding.summary = sprint("Allocated to {}, with nothing running on it for {}.", finding.job.text(),
                             human_duration(longest.seconds));
    finding.evidence = {longest.job().empty()
                            ? "The kubelet lists the GPU as taken, and the driver lists no process of a pod on it."
                            : "The scheduler lists the GPU as taken, and no memory is in use on it."};
    if (spells.count > 1) {
      finding.evidence.push_back(sprint("That spell, from {}, is the longest of {}, which come to {}.",
                                        run.when(longest.start), spells.count, human_duration(spells.total.seconds)));
    }
    finding.advice = {suspected ? "The pod may only be starting. Watching with --for 15m would settle it."
                                : "If its owner has finished, deleting the pod frees the GPU. If it should be working, "
                                  "'kubectl logs' may show that it waits, or has fallen back to the CPU."};
    if (!suspected && !longest.allocations.front()->belongs_to.slurm_job.empty())
      finding.advice = {
          "If its owner has finished, scancel frees the GPU. If it should be working, its output may show "
          "that it waits, or has fallen back to the CPU."};
    findings.push_back(std::move(finding));
  }

  // Nothing but holding for as long as we looked, or a stop far longer than the job's own pauses.
  bool is_suspect(const GpuRun& gpu) const {
    if (since_work_.seconds < kSuspicion - 0.5 || since_work_.ticks < 3) return false;
    if (!gpu.work) return !spells_.open().empty();
    const bool still_there = !spells_.open().empty() && !since_work_.job().empty();
    return since_work_.seconds > 3 * gpu.active.rhythm.longest_gap &&
           since_work_.seconds >= (still_there ? std::min(kStopped, gpu.work->seconds) : kStopped);
  }

  Episodes spells_{is_long};
  Episodes allocated_{is_long};
  GpuWindow since_work_;
};

}  // namespace

std::unique_ptr<Detector> make_idle_held_detector() { return std::make_unique<IdleHeldDetector>(); }

}  // namespace gpuwhy::diagnose
