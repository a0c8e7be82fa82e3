#include "base/text.h"
#include "diagnose/detect/gaps/gaps.h"
#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {
namespace {

using enum HostSignal;

constexpr const char* kCheaperSamples =
    "Make each sample cheaper: decode, resize or tokenize ahead of time, or move augmentation to the GPU.";

struct Facts {
  JobLoad load;
  double utilization;
  double ranks;  // of this job that have gaps, and so share the machine's free cores

  double workers() const { return std::max(1.0, std::round(load.workers)); }

  // The loader's rate grows with its workers, so this many would close the gaps, with a fifth to spare.
  double workers_needed() const {
    return std::max(workers() + 1, std::round(workers() * std::min(1.2 / utilization, 16.0)));
  }
  double cores_needed() const { return std::ceil(load.worker_cpu * std::min(1 / utilization, 16.0) + 1); }

  // "Both data-loader workers are"
  std::string workers_are() const {
    const char* noun = load.workers_named ? "data-loader worker" : "worker process";
    if (workers() == 1) return sprint("Its one {} is", noun);
    return sprint("{} {}{} are", workers() == 2 ? "Both" : "All " + human_number(workers()), noun,
                  load.workers_named ? "s" : "es");
  }
};

void loader_cpu(const Facts& facts, Finding& finding) {
  const JobLoad& load = facts.load;
  const double each = load.worker_cpu / load.workers;
  const auto free = load.free_cores();
  std::string why = load.worker_demand - each < 0.15
                        ? sprint("{} at {} CPU", facts.workers_are(), percent(each))
                        : sprint("{} always running or waiting for a core", facts.workers_are());
  const double cores = std::min(load[JobCores].value_or(load[HostCores].value_or(0)), load[QuotaCores].value_or(1e9));
  if (free)
    why += *free < 0.5 ? ", and no core is free"
                       : sprint(", and {:.0f} of the job's {} {} free", *free, counted(cores, "core"),
                                *free < 1.5 ? "is" : "are");
  finding.evidence.push_back(why + ".");

  const double affordable =
      free ? facts.workers() + std::round(*free / facts.ranks / std::max(each, 1.0)) : facts.workers_needed();
  const double workers = std::min(facts.workers_needed(), affordable);
  if (workers > facts.workers())
    finding.advice.push_back(sprint("Raise num_workers from {:.0f} to {:.0f}.", facts.workers(), workers));
  if (workers < facts.workers_needed()) {
    finding.advice.push_back(sprint("Closing the gaps would take about {} for each GPU. {}",
                                    counted(facts.cores_needed(), "core"), kCheaperSamples));
  }
}

void cpu_quota(const Facts& facts, Finding& finding) {
  const JobLoad& load = facts.load;
  finding.evidence.push_back(
      sprint("The job's CPU quota is {}, and it runs out in {} of its periods, with {} wanting more.",
             counted(load[QuotaCores].value_or(0), "core"), percent(load[Throttled].value_or(0)),
             counted(facts.workers(), "worker")));
  finding.advice = {sprint("Raise the CPU limit to about {} (docker --cpus, or the pod's limits.cpu). The quota is the "
                           "limit, not the number of workers.",
                           counted(facts.cores_needed() * facts.ranks, "core")),
                    kCheaperSamples};
}

void cpu_affinity(const Facts& facts, Finding& finding) {
  const JobLoad& load = facts.load;
  finding.evidence.push_back(sprint("{} confined to {} of the machine's {}, with no room left there.",
                                    facts.workers_are(), human_number(load[WorkerCores].value_or(0)),
                                    counted(load[HostCores].value_or(0), "core")));
  if (load[JobCores] > load[WorkerCores]) {
    finding.advice.emplace_back(
        "The workers' mask is narrower than the main process's. OpenMP runtimes do that: unset KMP_AFFINITY and "
        "OMP_PROC_BIND, or call os.sched_setaffinity in worker_init_fn.");
  } else {
    finding.advice.push_back(
        sprint("Give the job about {} for each GPU (Slurm's --cpus-per-task, taskset, or docker --cpuset-cpus). The "
               "affinity mask is the limit, not the number of workers.",
               counted(facts.cores_needed(), "core")));
  }
  finding.advice.emplace_back(kCheaperSamples);
}

void storage(const Facts& facts, Finding& finding) {
  const JobLoad& load = facts.load;
  const double blocked = load.has_workers() ? load.worker_blocked : load[MainBlocked].value_or(0);
  if (blocked >= 0.05) {
    finding.evidence.push_back(sprint("{} blocked on storage {} of the time.",
                                      load.has_workers() ? facts.workers_are() : "The main process is",
                                      percent(blocked)));
  }
  if (at_least(load[IoPressure], 0.05))
    finding.evidence.push_back(sprint("The job's cgroup waits for I/O {} of the time.", percent(*load[IoPressure])));
  if (at_least(load[ReadRate], threshold::kStorageRate)) {
    finding.evidence.push_back(sprint("It reads {}, and would need about {}.", human_rate(*load[ReadRate]),
                                      human_rate(*load[ReadRate] / facts.utilization)));
  }
  finding.advice = {"Copy the data set to a local disk, or pack small files into large shards that are read in order."};
  if (blocked < threshold::kWorkerBlocked) finding.confidence = Confidence::Medium;
}

void host_memory(const Facts& facts, Finding& finding) {
  const JobLoad& load = facts.load;
  finding.evidence.push_back(sprint("The job's cgroup waits for memory to be reclaimed or swapped in {} of the time.",
                                    percent(load[MemoryPressure].value_or(0))));
  if (load[HostMemoryAvailable])
    finding.evidence.push_back(sprint("{} of the machine's memory is available.", percent(*load[HostMemoryAvailable])));
  finding.advice = {
      "Give the job more host memory, or use less: each worker keeps its own copy of Python objects and "
      "prefetch_factor batches."};
  finding.confidence = Confidence::Medium;
}

void loader_latency(const Facts& facts, Finding& finding) {
  const JobLoad& load = facts.load;
  finding.evidence.push_back(
      sprint("{} mostly asleep ({} CPU each), and the main process waits too: they seem to wait for a remote store or "
             "a service.",
             facts.workers_are(), percent(load.worker_cpu / load.workers)));
  finding.advice = {sprint("Raise num_workers from {:.0f} to {:.0f} to overlap the waiting, or cache the data locally.",
                           facts.workers(), facts.workers_needed()),
                    "Workers also sleep when they are ahead. To be sure, time next(loader) in the training loop."};
  finding.confidence = Confidence::Medium;
}

}  // namespace

Finding describe_input_starved(Cause cause, const GapEpisodes& gaps, const GpuRun& gpu, const Run& run) {
  Finding finding = gap_finding(FindingId::InputStarved, cause, gaps, gpu);
  finding.summary = sprint("Starved for input: {}.", idle_phrase(gaps, gpu));
  const auto ranks = std::ranges::count_if(run.gpus_of(finding.job), [](const GpuRun* rank) {
    return below(rank->active.mean(Metric::Utilization), threshold::kFullyBusy);
  });
  const Facts facts{JobLoad(gaps.episodes.total), std::max(1 - gaps.idle_share(), 0.01),
                    std::max(1.0, static_cast<double>(ranks))};
  switch (cause) {
    case Cause::LoaderCpu:
      loader_cpu(facts, finding);
      break;
    case Cause::CpuQuota:
      cpu_quota(facts, finding);
      break;
    case Cause::CpuAffinity:
      cpu_affinity(facts, finding);
      break;
    case Cause::Storage:
      storage(facts, finding);
      break;
    case Cause::HostMemory:
      host_memory(facts, finding);
      break;
    default:
      loader_latency(facts, finding);
  }
  if (facts.load.has_workers() && !facts.load.workers_named && finding.confidence == Confidence::High) {
    finding.confidence = Confidence::Medium;
    finding.evidence.emplace_back("Nothing but their load marks these processes as data loaders.");
  }
  return finding;
}

}  // namespace gpuwhy::diagnose
