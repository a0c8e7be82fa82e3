#include "base/text.h"
#include "base/units.h"
#include "view/wording/phrases.h"
#include "view/wording/vendor_advice.h"
#include "view/wording/writer.h"

namespace gpuwhy::view {
namespace {

// "the GPU sits idle 68% of the time", with the part of the run that this goes for.
std::string idle_phrase(const Writer& out) {
  std::string phrase = sprint("the GPU sits idle {} of the time", percent(out[Fact::IdleShare]));
  if (out[Fact::Seconds] >= 0.75 * out[Fact::ActiveSeconds]) return phrase;
  return sprint("for {} of the {}, {}", human_duration(out[Fact::Seconds]), human_duration(out[Fact::ActiveSeconds]),
                phrase);
}

void add_steps(Writer& out) {
  if (const auto step = out.facts.number(Fact::StepSeconds)) {
    out.evidence("It works {}, then waits {}.", human_duration(*step * (1 - out[Fact::IdleShare])),
                 human_duration(*step * out[Fact::IdleShare]));
  }
  if (out.facts.is(Fact::IsShared))
    out.evidence("Several processes share the GPU; the host's figures are for {}.", out.facts.text(Fact::Process));
}

constexpr const char* kCheaperSamples =
    "Make each sample cheaper: decode, resize or tokenize ahead of time, or move augmentation to the GPU.";

// "Both data-loader workers are"
std::string workers_are(const Writer& out) {
  const bool named = out.facts.is(Fact::HasNamedWorkers);
  const double workers = out[Fact::Workers];
  const char* noun = named ? "data-loader worker" : "worker process";
  if (workers <= 1) return sprint("Its one {} is", noun);
  return sprint("{} {}{} are", workers == 2 ? "Both" : "All " + human_number(workers), noun, named ? "s" : "es");
}

void word_loader_cpu(Writer& out) {
  std::string why = out[Fact::WorkerDemand] - out[Fact::WorkerCpu] < 0.15
                        ? sprint("{} at {} CPU", workers_are(out), percent(out[Fact::WorkerCpu]))
                        : sprint("{} always running or waiting for a core", workers_are(out));
  if (const auto free = out.facts.number(Fact::FreeCores)) {
    why += *free < 0.5 ? ", and no core is free"
                       : sprint(", and {:.0f} of the job's {} {} free", *free, counted(out[Fact::JobCores], "core"),
                                *free < 1.5 ? "is" : "are");
  }
  out.evidence("{}.", why);
  if (const auto advised = out.facts.number(Fact::AdvisedWorkers))
    out.advice("Raise num_workers from {:.0f} to {:.0f}.", out[Fact::Workers], *advised);
  if (const auto cores = out.facts.number(Fact::AdvisedCores))
    out.advice("Closing the gaps would take about {} for each GPU. {}", counted(*cores, "core"), kCheaperSamples);
}

void word_loader_latency(Writer& out) {
  // A finding from older history has no such figure.
  const auto waiting = out.facts.number(Fact::WorkerDataWait);
  out.evidence(
      "{} asleep in the data set's code {} of the time: that is a wait for a remote store, a service or a timer.",
      workers_are(out), waiting ? percent(*waiting) : "most");
  out.advice("Raise num_workers from {:.0f} to {:.0f} to overlap the waiting, or cache the data locally.",
             out[Fact::Workers], out[Fact::AdvisedWorkers]);
}

void word_worker_restarts(Writer& out) {
  out.evidence("The loader started its {} afresh {:.0f} times in {}, and the GPU stops about as often.",
               counted(out[Fact::Workers], "worker"), out[Fact::WorkerRestarts], human_duration(out[Fact::Seconds]));
  out.advice(
      "Pass persistent_workers=True to each DataLoader, and create it once, outside the epoch loop. More workers would "
      "only take longer to start.");
}

// "its workers have time to spare"
std::string loaders_phrase(const Writer& out) {
  if (const auto ahead = out.facts.number(Fact::WorkerQueueWait))
    return sprint("its loader is ahead: the workers have nothing to do {} of the time", percent(*ahead));
  return out[Fact::Workers] > 0 ? "its workers have time to spare" : "it has no loader processes";
}

void word_blocked_loop(Writer& out) {
  out.summary("The training loop waits for something other than its data: {}.", idle_phrase(out));
  out.evidence("The process uses {} of a core, and {}.", percent(out[Fact::ProcessCpu]), loaders_phrase(out));
  out.advice("See where it waits: py-spy top --idle --pid {:.0f}", out[Fact::Pid]);
  out.advice("Look for logging, uploads, locks or sleeps in the loop. Do them less often, or in the background.");
}

void word_cpu_quota(Writer& out) {
  out.evidence("The job's CPU quota is {}, and it runs out in {} of its periods, with {} wanting more.",
               counted(out[Fact::QuotaCores], "core"), percent(out[Fact::QuotaHit]),
               counted(out[Fact::Workers], "worker"));
  out.advice(
      "Raise the CPU limit to about {} (docker --cpus, or the pod's limits.cpu). The quota is the limit, not the "
      "number of workers.",
      counted(out[Fact::AdvisedQuota], "core"));
  out.advice("{}", kCheaperSamples);
}

void word_cpu_affinity(Writer& out) {
  out.evidence("{} confined to {} of the machine's {}, with no room left there.", workers_are(out),
               human_number(out[Fact::WorkerCores]), counted(out[Fact::HostCores], "core"));
  if (const auto cores = out.facts.number(Fact::AdvisedCores)) {
    out.advice(
        "Give the job about {} for each GPU (Slurm's --cpus-per-task, taskset, or docker --cpuset-cpus). The "
        "affinity mask is the limit, not the number of workers.",
        counted(*cores, "core"));
  } else {
    out.advice(
        "The workers' mask is narrower than the main process's. OpenMP runtimes do that: unset KMP_AFFINITY and "
        "OMP_PROC_BIND, or call os.sched_setaffinity in worker_init_fn.");
  }
  out.advice("{}", kCheaperSamples);
}

void word_storage(Writer& out) {
  constexpr double kWorthTelling = 0.05;
  if (out[Fact::Blocked] >= kWorthTelling) {
    out.evidence("{} blocked on storage {} of the time.",
                 out[Fact::Workers] > 0 ? workers_are(out) : "The main process is", percent(out[Fact::Blocked]));
  }
  if (out[Fact::IoPressure] >= kWorthTelling)
    out.evidence("The job's cgroup waits for I/O {} of the time.", percent(out[Fact::IoPressure]));
  if (const auto needed = out.facts.number(Fact::NeededReadRate))
    out.evidence("It reads {}, and would need about {}.", human_rate(out[Fact::ReadRate]), human_rate(*needed));
  out.advice("Copy the data set to a local disk, or pack small files into large shards that are read in order.");
}

void word_host_memory(Writer& out) {
  out.evidence("The job's cgroup waits for memory to be reclaimed or swapped in {} of the time.",
               percent(out[Fact::MemoryPressure]));
  if (const auto available = out.facts.number(Fact::HostMemoryAvailable))
    out.evidence("{} of the machine's memory is available.", percent(*available));
  out.advice(
      "Give the job more host memory, or use less: each worker keeps its own copy of Python objects and "
      "prefetch_factor batches.");
}

void word_pauses(Writer& out) {
  out.summary("Busy, but with long pauses: they take {} of the time.", percent(out[Fact::IdleShare]));
  out.evidence("They add up to {}, and the longest is {}. The readings show no cause.",
               human_duration(out[Fact::PauseSeconds]), human_duration(out[Fact::LongestSeconds]));
  out.advice(
      "See what the job does then: evaluating on the CPU, saving, restarting its loaders, or waiting for another "
      "machine.");
}

constexpr const char* kSeeTheHost = "To see the cause, on that machine while the job runs: gpuwhy explain";

void word_split_model(Writer& out) {
  out.summary("{} split over {:.0f} GPUs that take turns, so each is {} busy. That is normal.",
              out.facts.is(Fact::IsOneJob) ? "One process has its model" : "The model is probably", out[Fact::JobGpus],
              percent(1 - out[Fact::IdleShare]));
  out.evidence("Together they are about as busy as one GPU, as when each holds some of the layers.");
  if (!out.facts.is(Fact::IsOneJob))
    out.evidence("These readings list no processes. If each GPU has its own, they are all underused.");
  out.advice("To use them all at once, use tensor parallelism, or keep several batches in flight.");
}

void word_offload(Writer& out) {
  out.summary("Part of the model probably runs on the CPU: {}.", idle_phrase(out));
  out.evidence(
      "The GPU's memory is nearly full, and its load is low but never stops. Requests alone would come in bursts.");
  out.advice(
      "See how the model is split, with 'ollama ps' or llama.cpp's \"offloaded\" line. A smaller quantization or "
      "context makes it fit.");
}

void word_level_load(Writer& out) {
  out.evidence(
      "The load is level, with no pauses, so the gaps are very short. That suggests launch overhead: the CPU issues "
      "small kernels more slowly than the GPU runs them.");
  out.advice(
      "Use a larger batch, fuse kernels with torch.compile, or replay them as {}. Avoid .item() and .cpu() in each "
      "step.",
      graph_of_kernels(out.gpu()));
  if (!out.facts.has(Fact::ProcessCpu))
    out.advice("A loader that is late for every short step looks the same. {}", kSeeTheHost);
}

// Many causes fit gaps, and the advice must not pick one that the readings do not show.
void word_unexplained_gaps(Writer& out) {
  if (!out.facts.has(Fact::ProcessCpu)) {
    out.evidence("These readings have nothing from the job's CPU side, so they cannot show what it waits for.");
    out.evidence("Loading data, other work on the CPU, waiting for a peer and a lack of requests all look like this.");
    out.advice("{}", kSeeTheHost);
    return;
  }
  if (out.facts.is(Fact::IsModelServer)) {
    out.evidence("It is a model server, so the gaps are probably a lack of requests.");
  } else {
    out.evidence("The host shows no cause: the process uses {} of a core, and has no busy workers.",
                 percent(out[Fact::ProcessCpu]));
  }
  out.advice("If this serves requests, the traffic is light: batch them, or share the GPU.");
  out.advice(
      "If it is a batch job, it waits for something else, such as the network or a lock. py-spy dump shows where.");
}

}  // namespace

template <>
void word<FindingId::InputStarved>(Writer& out) {
  out.summary("Starved for input: {}.", idle_phrase(out));
  add_steps(out);
  const Cause cause = out.finding.cause;
  if (cause == Cause::LoaderCpu) word_loader_cpu(out);
  if (cause == Cause::LoaderLatency) word_loader_latency(out);
  if (cause == Cause::WorkerRestarts) word_worker_restarts(out);
  if (cause == Cause::CpuQuota) word_cpu_quota(out);
  if (cause == Cause::CpuAffinity) word_cpu_affinity(out);
  if (cause == Cause::Storage) word_storage(out);
  if (cause == Cause::HostMemory) word_host_memory(out);
  if (out.facts.is(Fact::HasDoubtfulWorkers))
    out.evidence("Nothing but their load marks these processes as data loaders.");
}

template <>
void word<FindingId::HostBound>(Writer& out) {
  add_steps(out);
  if (out.facts.has(Fact::QuotaHit)) out.advice("Raise the job's CPU limit.");
  const std::string loaders = loaders_phrase(out);
  if (out.finding.cause == Cause::LoopBlocked) {
    word_blocked_loop(out);
  } else if (out.finding.cause == Cause::SingleThread) {
    out.summary("Held back by one CPU thread: {}.", idle_phrase(out));
    out.evidence("The process is busy on one core meanwhile ({} CPU), and {}.", percent(out[Fact::ProcessCpu]),
                 loaders);
    out.advice("See what it does between kernels: py-spy top --pid {:.0f}", out[Fact::Pid]);
    out.advice(
        "If that is preparing data, move it out of the loop. If it is Python overhead, use a larger batch, "
        "torch.compile or CUDA graphs. If the loop stops now and then, try gc.freeze() before it.");
  } else {
    out.summary("Held back by work on the CPU: {}.", idle_phrase(out));
    out.evidence("The process itself keeps {} busy, and {}.", counted(out[Fact::ProcessCpu], "core"), loaders);
    out.advice(
        "Look for an optimizer or layers offloaded to the CPU, or preprocessing in threads, and move that work to the "
        "GPU if memory allows.");
    out.advice("See which it is: py-spy top --native --pid {:.0f}", out[Fact::Pid]);
  }
  if (const auto hit = out.facts.number(Fact::QuotaHit)) {
    out.evidence("Its CPU quota of {} runs out in {} of the periods.", counted(out[Fact::QuotaCores], "core"),
                 percent(*hit));
  } else if (out[Fact::CoreWait] >= 0.25) {
    out.evidence("It also waits for a free core {} of the time.", percent(out[Fact::CoreWait]));
  }
}

template <>
void word<FindingId::Underused>(Writer& out) {
  const std::string pattern = out.facts.text(Fact::Pattern);
  if (pattern == "pauses") return word_pauses(out);
  if (pattern == "split") return word_split_model(out);
  if (pattern == "offload") return word_offload(out);
  out.summary("{}: {}.", pattern == "bursts" ? "Used in bursts" : "Underused", idle_phrase(out));
  if (out.facts.is(Fact::IsSeparateRuns)) {
    out.evidence("Its memory is released in between, so these are separate runs.");
  } else {
    add_steps(out);
  }
  if (const auto interval = out.facts.number(Fact::ReadingInterval)) {
    out.evidence("Readings are about {} apart, which shows how much it is used but not how a job runs.",
                 human_duration(*interval));
    out.advice("To see why a job leaves it idle, run 'gpuwhy explain' on that machine while the job runs.");
  } else if (pattern == "bursts") {
    out.evidence("Between pauses it is {} busy. The longest pause is {}.", percent(out[Fact::BurstUtilization]),
                 human_duration(out[Fact::LongestSeconds]));
    out.advice(
        "That is normal for a server or a series of short runs. If this is one job, see what it does in the pauses: "
        "loading, compiling, evaluating or saving.");
  } else if (pattern == "level" && !out.facts.is(Fact::IsModelServer)) {
    word_level_load(out);
  } else {
    word_unexplained_gaps(out);
  }
}

template <>
void word<FindingId::CheckpointStalls>(Writer& out) {
  const double stops = std::max(out[Fact::Episodes], 1.0);
  const double lost = out[Fact::Seconds];
  if (stops > 1) {
    out.summary("Stops to write checkpoints: that takes {} of the time.", percent(out[Fact::TimeShare]));
    out.evidence("It stopped {:.0f} times, about every {}, for {} each.", stops, human_duration(out[Fact::Interval]),
                 human_duration(lost / stops));
    out.advice("Save in the background (torch.distributed.checkpoint.async_save), to faster storage, or less often.");
  } else {
    out.summary("Stopped for {} while the job wrote, probably a checkpoint.", human_duration(lost));
    out.advise_longer_watch("Watch across two checkpoints, with a longer --for, to see what they cost.");
  }
  out.evidence("The job wrote {}{}, at {}.", human_bytes(out[Fact::Written] / stops), stops > 1 ? " each time" : "",
               human_rate(ratio(out[Fact::Written], lost).value_or(0)));
}

}  // namespace gpuwhy::view
