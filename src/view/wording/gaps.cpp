#include "base/text.h"
#include "base/units.h"
#include "view/wording/gap_phrases.h"
#include "view/wording/phrases.h"
#include "view/wording/servers.h"
#include "view/wording/vendor_advice.h"
#include "view/wording/writer.h"

namespace gpuwhy::view {
namespace {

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
    out.advice("To keep the GPU busy, the job would need about {} for each GPU. {}", counted(*cores, "core"),
               kCheaperSamples);
}

void word_loader_latency(Writer& out) {
  // It may be known only from their stacks.
  const auto waiting = out.facts.number(Fact::WorkerDataWait);
  out.evidence("{} asleep in the data set's code {} of the time, waiting for remote storage, a service or a timer.",
               workers_are(out), waiting ? percent(*waiting) : "most");
  out.advice("Raise num_workers from {:.0f} to {:.0f} to overlap the waiting, or cache the data locally.",
             out[Fact::Workers], out[Fact::AdvisedWorkers]);
}

void word_worker_restarts(Writer& out) {
  out.evidence("The data loader restarted its {} {:.0f} times in {}, and the GPU stops about as often.",
               counted(out[Fact::Workers], "worker"), out[Fact::WorkerRestarts], human_duration(out[Fact::Seconds]));
  out.advice(
      "Pass persistent_workers=True to each DataLoader, and create it once, outside the epoch loop. More workers would "
      "only take longer to start.");
}

void word_no_workers(Writer& out) {
  const bool sleeps = out[Fact::AsleepShare] >= 0.5;
  out.evidence("The training loop loads each batch itself, and {} meanwhile.",
               sleeps ? "waits for remote storage, a disk or a timer" : "computes on the CPU");
  if (out.facts.is(Fact::HasDataLoader)) {
    out.advice(
        "Pass num_workers={:.0f} to the DataLoader (dataloader_num_workers in Transformers), so that loading overlaps "
        "the GPU's work.",
        out[Fact::AdvisedWorkers]);
  } else {
    out.advice("Load in the background: put that code in a Dataset, behind a DataLoader with num_workers={:.0f}.",
               out[Fact::AdvisedWorkers]);
  }
  if (!sleeps && out[Fact::IdleShare] > out[Fact::AdvisedWorkers] / (out[Fact::AdvisedWorkers] + 1))
    out.advice("{}", kCheaperSamples);
}

void word_pin_memory(Writer& out) {
  out.evidence(
      "One thread copies every batch to pinned memory, and it runs {} of the time. More workers would not help.",
      percent(out[Fact::PinnerBusy]));
  out.advice(
      "Give that thread less to copy: return a few large tensors, as uint8 where you can, and convert them on the GPU. "
      "Or pass pin_memory=False.");
}

void word_unknown_loader(Writer& out) {
  out.evidence(
      "The loop waits for batches from its DataLoader, and the readings do not show why the workers are slow.");
  out.advice("Time the data set's __getitem__ and the collate_fn separately, and see how large a batch is.");
}

void word_cpu_quota(Writer& out) {
  out.evidence(
      "The job's CPU quota is {}, and the job is throttled in {} of the scheduler's periods, with {} needing more CPU.",
      counted(out[Fact::QuotaCores], "core"), percent(out[Fact::QuotaHit]), counted(out[Fact::Workers], "worker"));
  out.advice(
      "Raise the CPU limit to about {} (docker --cpus, or the pod's limits.cpu). More workers will not help while the "
      "quota is the bottleneck.",
      counted(out[Fact::AdvisedQuota], "core"));
  out.advice("{}", kCheaperSamples);
}

void word_cpu_affinity(Writer& out) {
  out.evidence("{} confined to {} of the machine's {}, and those cores are fully busy.", workers_are(out),
               human_number(out[Fact::WorkerCores]), counted(out[Fact::HostCores], "core"));
  if (const auto cores = out.facts.number(Fact::AdvisedCores)) {
    out.advice(
        "Give the job about {} for each GPU (Slurm's --cpus-per-task, taskset, or docker --cpuset-cpus). More workers "
        "will not help while the CPU affinity is the bottleneck.",
        counted(*cores, "core"));
  } else {
    out.advice(
        "The workers' CPU affinity allows fewer cores than the main process's. OpenMP can cause this: unset "
        "KMP_AFFINITY and OMP_PROC_BIND, or call os.sched_setaffinity in worker_init_fn.");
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
    out.evidence("The job waits for I/O {} of the time, according to its cgroup.", percent(out[Fact::IoPressure]));
  if (const auto needed = out.facts.number(Fact::NeededReadRate))
    out.evidence("The job reads {}, and would need about {} to keep the GPU busy.", human_rate(out[Fact::ReadRate]),
                 human_rate(*needed));
  out.advice("Copy the data set to a local disk, or pack small files into large shards that are read in order.");
}

void word_host_memory(Writer& out) {
  out.evidence("The job waits for host memory to be reclaimed or swapped in {} of the time, according to its cgroup.",
               percent(out[Fact::MemoryPressure]));
  if (const auto available = out.facts.number(Fact::HostMemoryAvailable))
    out.evidence("{} of the machine's memory is available.", percent(*available));
  out.advice(
      "Give the job more host memory, or use less: each worker keeps its own copy of Python objects and "
      "prefetch_factor batches.");
}

void word_pauses(Writer& out) {
  out.summary("The GPU is busy, but has long pauses: they take {} of the time.", percent(out[Fact::IdleShare]));
  out.evidence("They add up to {}, and the longest is {}.{}", human_duration(out[Fact::PauseSeconds]),
               human_duration(out[Fact::LongestSeconds]),
               out.finding.where.empty() ? " The readings show no cause." : "");
  if (!out.finding.where.empty()) return out.advice("Run that code less often, or in the background.");
  out.advice(
      "See what the job does in the pauses: evaluating on the CPU, saving, restarting its loaders, or waiting for "
      "another machine.");
}

constexpr const char* kSeeTheHost = "To see the cause, run this on that machine while the job runs: gpuwhy explain";

void word_split_model(Writer& out) {
  out.summary("{} split over {:.0f} GPUs that take turns, so each is {} busy. That is normal.",
              out.facts.is(Fact::IsOneJob) ? "One process has its model" : "The model is probably", out[Fact::JobGpus],
              percent(1 - out[Fact::IdleShare]));
  out.evidence("Together they are about as busy as one GPU, which is typical when each GPU has some of the layers.");
  if (!out.facts.is(Fact::IsOneJob))
    out.evidence("These readings list no processes. If each GPU has its own process, they are all underused.");
  out.advice("To use them all at once, use tensor parallelism, or keep several batches in flight.");
}

void word_offload(Writer& out) {
  out.summary("Part of the model probably runs on the CPU: {}.", idle_phrase(out));
  out.evidence(
      "The GPU's memory is nearly full, and its load is low but never stops. If it were only waiting for requests, the "
      "load would come in bursts.");
  advise_on_unknown_offload(out);
}

void word_level_load(Writer& out) {
  out.evidence(
      "The load is steady, with no pauses, so the gaps are very short. That suggests launch overhead: the CPU issues "
      "small kernels more slowly than the GPU runs them.");
  out.advice(
      "Use a larger batch, fuse kernels with torch.compile, or replay them as {}. Avoid .item() and .cpu() in each "
      "step.",
      graph_of_kernels(out.gpu()));
  if (!out.facts.has(Fact::ProcessCpu))
    out.advice("A data loader that delays every short step looks the same. {}", kSeeTheHost);
  if (is_refused(stack_access_named(out.facts.text(Fact::StackAccess))))
    out.evidence("Any other delay in each short step looks the same.");
}

void word_wait_for_peers(Writer& out) {
  out.evidence("In that time the process waits for the other ranks: one of them is late, or the network is slow.");
  out.advice("Look at all of the job's ranks together, for example: gpuwhy explain ssh://HOST1 ssh://HOST2");
}

void word_wait_for_items(Writer& out) {
  out.evidence("In that time the process waits on a queue or in an event loop, and has nothing to work on.");
  out.advice("If this is a server, its traffic is light: batch the requests, or share the GPU.");
  out.advice("If it waits for your own data loader, give the loader more threads or processes.");
}

// Where the job's own processes cannot be seen.
void add_load_of_the_machine(Writer& out) {
  constexpr double kSaturated = 0.85;
  const auto share = ratio(out.facts.number(Fact::HostBusyCores), out.facts.number(Fact::HostCores));
  if (!share) return;
  out.evidence("The machine's {} were {} busy.", counted(out[Fact::HostCores], "CPU core"), percent(*share));
  if (*share >= kSaturated)
    out.advice("The GPU may be waiting for the CPU. Prepare the data beforehand, or use a machine with more cores.");
}

// Many causes fit gaps, and the advice must not pick one that the readings do not show.
void word_unexplained_gaps(Writer& out) {
  if (!out.facts.has(Fact::ProcessCpu)) {
    out.evidence("These readings do not include the job's CPU activity, so they cannot show what the GPU waits for.");
    out.evidence(
        "Loading data, other work on the CPU, waiting for another rank and a lack of requests all look like this.");
    out.advice("{}", kSeeTheHost);
    return;
  }
  if (out.facts.is(Fact::IsModelServer)) {
    out.evidence("The process is a model server, so the GPU is probably idle because there are too few requests.");
  } else {
    out.evidence("The CPU readings show no cause: the process uses {} of a core, and has no busy workers.",
                 percent(out[Fact::ProcessCpu]));
  }
  out.advice("If this is a server, its traffic is light: batch the requests, or share the GPU.");
  const bool is_said_here = !out.facts.is(Fact::IsModelServer) && !out.facts.has(Fact::StackAccess);
  out.advice("If it is a batch job, it waits for something else, such as the network or a lock.{}",
             is_said_here && out.facts.has(Fact::Pid) ? " " + how_to_get_stacks(out) : "");
}

}  // namespace

template <>
void word<FindingId::InputStarved>(Writer& out) {
  out.summary("Starved for input: {}.", idle_phrase(out));
  add_steps(out);
  const Cause cause = out.finding.cause;
  if (cause == Cause::None) word_unknown_loader(out);
  if (cause == Cause::NoWorkers) word_no_workers(out);
  if (cause == Cause::PinMemory) word_pin_memory(out);
  if (cause == Cause::LoaderCpu) word_loader_cpu(out);
  if (cause == Cause::LoaderLatency) word_loader_latency(out);
  if (cause == Cause::WorkerRestarts) word_worker_restarts(out);
  if (cause == Cause::CpuQuota) word_cpu_quota(out);
  if (cause == Cause::CpuAffinity) word_cpu_affinity(out);
  if (cause == Cause::Storage) word_storage(out);
  if (cause == Cause::HostMemory) word_host_memory(out);
  if (out.facts.is(Fact::HasDoubtfulWorkers))
    out.evidence("gpuwhy assumes that these processes are data loaders only because of their load.");
  if (out.facts.has(Fact::StackAccess)) advise_how_to_get_stacks(out);
}

template <>
void word<FindingId::Underused>(Writer& out) {
  if (out.facts.has(Fact::Server)) return word_light_load(out);
  const std::string pattern = out.facts.text(Fact::Pattern);
  if (pattern == "pauses") return word_pauses(out);
  if (pattern == "split") return word_split_model(out);
  if (pattern == "offload") return word_offload(out);
  out.summary("{}: {}.", pattern == "bursts" ? "Used in bursts" : "Underused", idle_phrase(out));
  if (out.facts.is(Fact::IsSeparateRuns)) {
    out.evidence("The GPU's memory is released between the busy periods, so these are separate runs.");
  } else {
    add_steps(out);
  }
  add_load_of_the_machine(out);
  if (const auto interval = out.facts.number(Fact::ReadingInterval)) {
    out.evidence(
        "On average a reading covers {}, so the readings show how much the GPU is used, but not what happens within a "
        "job's steps.",
        human_duration(*interval));
    out.advice("To see why a job leaves the GPU idle, run 'gpuwhy explain' on that machine while the job runs.");
  } else if (out.facts.is(Fact::IsWaitingForPeers)) {
    word_wait_for_peers(out);
  } else if (out.facts.has(Fact::WaitsFor) && !out.facts.is(Fact::IsModelServer)) {
    word_wait_for_items(out);
  } else if (pattern == "bursts") {
    out.evidence("Between pauses the GPU is {} busy. The longest pause is {}.", percent(out[Fact::BurstUtilization]),
                 human_duration(out[Fact::LongestSeconds]));
    out.advice(
        "That is normal for a server or a series of short runs. If this is one job, see what it does in the pauses: "
        "loading, compiling, evaluating or saving.");
  } else if (pattern == "level" && !out.facts.is(Fact::IsModelServer)) {
    word_level_load(out);
  } else {
    word_unexplained_gaps(out);
  }
  if (out.facts.has(Fact::StackAccess) && !out.facts.is(Fact::IsModelServer)) advise_how_to_get_stacks(out);
}

template <>
void word<FindingId::CheckpointStalls>(Writer& out) {
  const double stops = std::max(out[Fact::Episodes], 1.0);
  const double lost = out[Fact::Seconds];
  if (stops > 1) {
    out.summary("The job stops to write checkpoints: that takes {} of the time.", percent(out[Fact::TimeShare]));
    out.evidence("It stopped {:.0f} times, about every {}, for {} each.", stops, human_duration(out[Fact::Interval]),
                 human_duration(lost / stops));
    out.advice("Save in the background (torch.distributed.checkpoint.async_save), to faster storage, or less often.");
  } else {
    out.summary("The GPU was idle for {} while the job wrote data, probably a checkpoint.", human_duration(lost));
    out.advise_longer_watch(
        "To see what checkpoints cost, watch with a --for that is long enough to include two of them.");
  }
  if (!out.facts.has(Fact::Written)) return;
  out.evidence("The job wrote {}{}, at {}.", human_bytes(out[Fact::Written] / stops), stops > 1 ? " each time" : "",
               human_rate(ratio(out[Fact::Written], lost).value_or(0)));
}

}  // namespace gpuwhy::view
