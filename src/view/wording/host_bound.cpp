#include "base/units.h"
#include "view/wording/gap_phrases.h"
#include "view/wording/phrases.h"
#include "view/wording/servers.h"

namespace gpuwhy::view {
namespace {

// "its workers have time to spare"
std::string loaders_phrase(const Writer& out) {
  if (const auto ahead = out.facts.number(Fact::WorkerQueueWait))
    return sprint("its data loader is fast enough: the workers have nothing to do {} of the time", percent(*ahead));
  return out[Fact::Workers] > 0 ? "its workers have time to spare" : "it has no data-loader processes";
}

bool has_stacks(const Writer& out) { return out.facts.has(Fact::AsleepShare) || out.facts.has(Fact::TracedSeconds); }

bool is_in(const Writer& out, Activity activity) { return out.facts.text(Fact::Activity) == name_of(activity); }

void word_blocked_loop(Writer& out) {
  if (has_stacks(out) && out.facts.has(Fact::WaitsFor)) {
    out.summary("Slowed by a wait for background work: {}.", idle_phrase(out));
    out.evidence(
        "In that time the loop waits on a queue, a future or a pool, so the background work that it waits for is too "
        "slow.");
    out.advice("If that is your own loader, give it more threads or processes, or make each batch cheaper.");
    return;
  }
  if (has_stacks(out)) {
    out.summary("Slowed by a wait in your code: {}.", idle_phrase(out));
    out.evidence("The loop is asleep in that time: it waits for a timer, a lock, a file or the network.");
    out.advice("Make that call less often, or hand it to a background thread, so that the next step can start.");
    return;
  }
  out.summary("The training loop waits for something other than its data: {}.", idle_phrase(out));
  out.evidence("The process uses {} of a core, and {}.", percent(out[Fact::ProcessCpu]), loaders_phrase(out));
  out.advice("Look for logging, uploads, locks or sleeps in the loop. Do them less often, or in the background.");
}

void word_busy_thread(Writer& out) {
  if (!has_stacks(out)) {
    out.summary("Slowed by one CPU thread: {}.", idle_phrase(out));
    out.evidence("The process is busy on one core meanwhile ({} CPU), and {}.", percent(out[Fact::ProcessCpu]),
                 loaders_phrase(out));
    out.advice(
        "If it prepares data between kernels, move that out of the loop. If it is Python overhead, use a larger batch, "
        "torch.compile or CUDA graphs. If the loop stops now and then, try gc.freeze() before it.");
  } else if (out.facts.is(Fact::IsInAnotherThread)) {
    out.summary("Slowed by another thread: {}.", idle_phrase(out));
    out.evidence(
        "That thread runs Python and holds the GIL (global interpreter lock), while the thread that drives the GPU "
        "waits.");
    out.advice("Move that thread's work to a process of its own, or make it cheaper.");
  } else if (is_in(out, Activity::ForwardBackward) || is_in(out, Activity::Optimizer)) {
    out.summary("Slowed by the CPU work in each step: {}.", idle_phrase(out));
    out.evidence("In that time the thread is in the {}, and launches work more slowly than the GPU does it.",
                 is_in(out, Activity::Optimizer) ? "optimizer" : "forward or backward pass");
    out.advice("{}", is_in(out, Activity::Optimizer)
                         ? "Use a fused optimizer (fused=True), or a larger batch."
                         : "If that line computes on the CPU, move it to the GPU. If not, use a larger batch, "
                           "torch.compile or CUDA graphs.");
  } else {
    out.summary("Slowed by your code: {}.", idle_phrase(out));
    out.evidence("In that time the loop computes on the CPU, and gives the GPU nothing to do.");
    out.advice(
        "Take that work out of the loop: do it once beforehand, in worker processes such as a DataLoader's, or with "
        "tensors on the "
        "GPU.");
  }
}

void word_cpu_offload(Writer& out) {
  if (out.facts.is(Fact::IsModelServer)) {
    out.summary("Part of the model probably runs on the CPU: {}.", idle_phrase(out));
    out.evidence("The server keeps {} busy. With the whole model on the GPU, it would need about one.",
                 counted(out[Fact::ProcessCpu], "core"));
    return advise_on_unknown_offload(out);
  }
  out.summary("Slowed by work on the CPU: {}.", idle_phrase(out));
  out.evidence("The process itself keeps {} busy, and {}.", counted(out[Fact::ProcessCpu], "core"),
               loaders_phrase(out));
  out.advice("{}, and move that work to the GPU if memory allows.",
             has_stacks(out) ? "See which tensors of that line are on the CPU"
                             : "Look for an optimizer or layers offloaded to the CPU, or preprocessing in threads");
}

void word_logging(Writer& out) {
  out.summary("Slowed by logging: {}.", idle_phrase(out));
  out.evidence("In that time the loop {}.",
               out[Fact::AsleepShare] >= 0.5 ? "waits for its log to be written or sent" : "prepares what it logs");
  out.advice(
      "Log less often, such as every 50 steps (log_every_n_steps in Lightning, logging_steps in Transformers), or "
      "from a background thread.");
}

void word_sync(Writer& out) {
  out.summary("Slowed by synchronizing at each step: {}.", idle_phrase(out));
  out.evidence(
      "The loop waits {} of the time for the GPU to finish. The GPU then has nothing queued while the loop prepares "
      "more.",
      percent(out[Fact::SyncShare]));
  out.advice("{}", out.facts.is(Fact::IsCopy)
                       ? "Copy with non_blocking=True, from a DataLoader with pin_memory=True."
                       : "Keep values on the GPU, as in total += loss.detach(), and call .item() or .cpu() only every "
                         "50 steps or so.");
}

void word_gc(Writer& out) {
  out.summary("Slowed by Python's garbage collector: {}.", idle_phrase(out));
  out.evidence("Each full collection scans all the objects that the process keeps, and stops the loop meanwhile.");
  out.advice(
      "Call gc.freeze() once the data set and the model are built, and take any gc.collect() out of the loop. If the "
      "loop itself keeps many objects, raise gc.set_threshold().");
}

void word_recompiles(Writer& out) {
  out.summary("The job stops to compile: {}.", idle_phrase(out));
  out.evidence(
      "It compiles again after the first steps. Each new input shape, or failed torch.compile guard, starts another "
      "compilation.");
  out.advice(
      "Pad the inputs to a few fixed shapes, or pass dynamic=True to torch.compile. TORCH_LOGS=recompiles or "
      "JAX_EXPLAIN_CACHE_MISSES=1 gives each reason.");
}

}  // namespace

template <>
void word<FindingId::HostBound>(Writer& out) {
  if (out.facts.has(Fact::Server)) return word_server_offload(out);
  add_steps(out);
  if (out.facts.has(Fact::QuotaHit)) out.advice("Raise the job's CPU limit.");
  switch (out.finding.cause) {
    case Cause::LoopBlocked:
      word_blocked_loop(out);
      break;
    case Cause::SingleThread:
      word_busy_thread(out);
      break;
    case Cause::Logging:
      word_logging(out);
      break;
    case Cause::Sync:
      word_sync(out);
      break;
    case Cause::Gc:
      word_gc(out);
      break;
    case Cause::Recompiles:
      word_recompiles(out);
      break;
    default:
      word_cpu_offload(out);
  }
  if (const auto hit = out.facts.number(Fact::QuotaHit)) {
    out.evidence("The job's CPU quota is {}, and the job is throttled in {} of the scheduler's periods.",
                 counted(out[Fact::QuotaCores], "core"), percent(*hit));
  } else if (out[Fact::CoreWait] >= 0.25) {
    out.evidence("The job also waits for a free CPU core {} of the time.", percent(out[Fact::CoreWait]));
  }
  if (!has_stacks(out)) advise_how_to_see_where(out);
}

}  // namespace gpuwhy::view
