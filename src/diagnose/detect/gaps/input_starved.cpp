#include "diagnose/detect/gaps/gaps.h"
#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {
namespace {

using enum HostSignal;

// What it would take to close the gaps.
struct Shortfall {
  JobLoad load;
  double utilization;
  double ranks;  // of this job that have gaps, and so share the machine's free cores

  double workers() const { return std::max(1.0, load.num_workers); }

  // The loader's rate grows with its workers, so this many would close the gaps, with a fifth to spare.
  double workers_needed() const {
    return std::max(workers() + 1, std::round(workers() * std::min(1.2 / utilization, 16.0)));
  }
  double cores_needed() const { return std::ceil(load.worker_cpu * std::min(1 / utilization, 16.0) + 1); }
};

void loader_cpu(const Shortfall& need, Finding& finding) {
  const JobLoad& load = need.load;
  const auto free = load.free_cores();
  if (free) {
    const double cores = std::min(load[JobCores].value_or(load[HostCores].value_or(0)), load[QuotaCores].value_or(1e9));
    finding.facts.set({{Fact::JobCores, cores}, {Fact::FreeCores, free}});
  }
  const double each = ratio(load.worker_cpu, load.workers).value_or(1);
  const double affordable =
      free ? need.workers() + std::round(*free / need.ranks / std::max(each, 1.0)) : need.workers_needed();
  const double workers = std::min(need.workers_needed(), affordable);
  if (workers > need.workers()) finding.facts.set(Fact::AdvisedWorkers, workers);
  if (workers < need.workers_needed()) finding.facts.set(Fact::AdvisedCores, need.cores_needed());
}

// One worker does what the loop did, while the GPU works. So it takes as many as the loading outlasts the rest of a
// step.
void no_workers(const Shortfall& need, const GapPart& part, Finding& finding) {
  constexpr double kFewest = 2;
  constexpr double kMost = 16;
  double workers = std::clamp(std::ceil(1.2 * (1 - need.utilization) / need.utilization), kFewest, kMost);
  double computing = 0;
  for (const StackTime& time : part.stacks) computing += time.state != ThreadState::Asleep ? time.idle_seconds : 0;
  const auto free = need.load.free_cores();
  if (free && computing >= idle_seconds_of(part.stacks) / 2) {
    // The core that the loop loads on now is theirs too.
    workers = std::min(workers, std::max(kFewest, std::round(*free / need.ranks + 1 - need.utilization)));
    finding.facts.set(Fact::FreeCores, free);
  }
  finding.facts.set(Fact::AdvisedWorkers, workers);
}

void loader_latency(const Shortfall& need, Finding& finding) {
  finding.facts.set(Fact::AdvisedWorkers, need.workers_needed());
  if (need.load.worker_data_wait >= kWorkerBlocked) finding.facts.set(Fact::WorkerDataWait, need.load.worker_data_wait);
  if (finding.where.empty() || finding.where.front().role != ThreadRole::Worker)
    finding.confidence = Confidence::Medium;
}

void worker_restarts(const Shortfall& need, Finding& finding) {
  finding.facts.set(Fact::WorkerRestarts, std::round(need.load.restarts));
  // The wait for an epoch's first batch is part of each gap, and stays.
  finding.confidence = Confidence::Medium;
}

void cpu_quota(const Shortfall& need, Finding& finding) {
  finding.facts.set({{Fact::QuotaCores, need.load[QuotaCores]},
                     {Fact::QuotaHit, need.load[Throttled]},
                     {Fact::AdvisedQuota, need.cores_needed() * need.ranks}});
}

void cpu_affinity(const Shortfall& need, Finding& finding) {
  const JobLoad& load = need.load;
  finding.facts.set(
      {{Fact::WorkerCores, load[WorkerCores]}, {Fact::JobCores, load[JobCores]}, {Fact::HostCores, load[HostCores]}});
  // If the workers' mask is the narrower, the job has cores enough.
  if (!(load[JobCores] > load[WorkerCores])) finding.facts.set(Fact::AdvisedCores, need.cores_needed());
}

void storage(const Shortfall& need, Finding& finding) {
  const JobLoad& load = need.load;
  const std::optional<double> blocked = load.has_workers() ? load.worker_blocked : load[MainBlocked];
  finding.facts.set({{Fact::Blocked, blocked}, {Fact::IoPressure, load[IoPressure]}, {Fact::ReadRate, load[ReadRate]}});
  if (at_least(load[ReadRate], kStorageRate))
    finding.facts.set(Fact::NeededReadRate, *load[ReadRate] / need.utilization);
  if (!at_least(blocked, kWorkerBlocked)) finding.confidence = Confidence::Medium;
}

void host_memory(const Shortfall& need, Finding& finding) {
  finding.facts.set(
      {{Fact::MemoryPressure, need.load[MemoryPressure]}, {Fact::HostMemoryAvailable, need.load[HostMemoryAvailable]}});
  finding.confidence = Confidence::Medium;
}

}  // namespace

Finding describe_input_starved(Cause cause, const GapEpisodes& gaps, const GpuRun& gpu, const Run& run) {
  Finding finding = gap_finding(FindingId::InputStarved, cause, gaps, gpu);
  const auto ranks = std::ranges::count_if(run.gpus_of(finding.job), [](const GpuRun* rank) {
    return below(rank->active.mean(Metric::Utilization), threshold::kFullyBusy);
  });
  const Shortfall need{JobLoad(gaps.episodes.total), std::max(1 - gaps.idle_share(), 0.01),
                       std::max(1.0, static_cast<double>(ranks))};
  const JobLoad& load = need.load;
  finding.facts.set(Fact::Workers, load.num_workers);
  if (load.has_workers()) {
    finding.facts.set({{Fact::HasNamedWorkers, load.workers_named},
                       {Fact::WorkerCpu, load.worker_cpu / load.workers},
                       {Fact::WorkerDemand, load.worker_demand}});
  }
  if (cause == Cause::NoWorkers) no_workers(need, *gaps.part, finding);
  if (cause == Cause::PinMemory) finding.facts.set(Fact::PinnerBusy, pinner_busy(gaps.episodes.total));
  if (cause == Cause::None) finding.confidence = Confidence::Medium;
  if (cause == Cause::LoaderCpu) loader_cpu(need, finding);
  if (cause == Cause::LoaderLatency) loader_latency(need, finding);
  if (cause == Cause::WorkerRestarts) worker_restarts(need, finding);
  if (cause == Cause::CpuQuota) cpu_quota(need, finding);
  if (cause == Cause::CpuAffinity) cpu_affinity(need, finding);
  if (cause == Cause::Storage) storage(need, finding);
  if (cause == Cause::HostMemory) host_memory(need, finding);
  const bool is_seen = finding.facts.text(Fact::Activity) == name_of(Activity::Data);
  if (load.has_workers() && !load.workers_named && !is_seen && finding.confidence == Confidence::High) {
    finding.confidence = Confidence::Medium;
    finding.facts.set(Fact::HasDoubtfulWorkers, true);
  }
  return finding;
}

}  // namespace gpuwhy::diagnose
