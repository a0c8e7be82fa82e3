#include "view/wording/traced.h"

#include <numeric>

#include "base/text.h"
#include "base/units.h"
#include "diagnose/kernels/traced.h"
#include "view/wording/gap_phrases.h"
#include "view/wording/vendor_advice.h"

namespace gpuwhy::view {
namespace {

using diagnose::Doubt;

constexpr const char* kTracingOverhead = "Tracing slows the CPU, so these gaps are shorter without the profiler.";

// ", most of it in aten::item"
std::string call_clause(const Writer& out) {
  return out.facts.has(Fact::Call) ? ", mostly in " + out.facts.text(Fact::Call) : "";
}

void advise_stacks(Writer& out) {
  if (out.finding.where.empty())
    out.advice("To see which of your functions it is, trace with torch.profiler and with_stack=True.");
}

void word_starved(Writer& out) {
  out.summary("Starved for input: {}.", idle_phrase(out));
  if (out.finding.cause == Cause::NoWorkers) {
    out.evidence("In that time the training loop loads the next batch itself: its DataLoader has no workers.");
    out.advice(
        "Pass num_workers={:.0f} or more to the DataLoader (dataloader_num_workers in Transformers), so that loading "
        "overlaps the GPU's work.",
        out[Fact::AdvisedWorkers]);
    return;
  }
  out.evidence(
      "In that time the training loop waits for its next batch. A trace does not show what holds the loader back.");
  out.advice("If the machine has free cores, raise num_workers. If not, make each sample cheaper to load.");
  out.advice("To see whether the workers lack CPU or wait for storage, run this while the job runs: gpuwhy explain");
}

void word_sync(Writer& out) {
  out.summary("Slowed by synchronizing at each step: {}.", idle_phrase(out));
  out.evidence(
      "The loop waits {} of the time for the GPU to finish{}. The GPU then has nothing queued while the loop launches "
      "more.",
      percent(out[Fact::SyncShare]), call_clause(out));
  out.evidence("{}", kTracingOverhead);
  if (is_one_of(out.facts.text(Fact::Call), {"aten::to", "aten::copy_", "aten::_to_copy"}))
    out.advice("Copy to the GPU with non_blocking=True, from a DataLoader with pin_memory=True.");
  out.advice(
      "Keep values on the GPU, as in total += loss.detach(), and call .item(), .cpu() or synchronize() only every 50 "
      "steps or so.");
  advise_stacks(out);
}

void word_host_bound(Writer& out) {
  switch (out.finding.cause) {
    case Cause::Sync:
      return word_sync(out);
    case Cause::Allocator:
      out.summary("Slowed by allocating memory: {}.", idle_phrase(out));
      out.evidence(
          "In that time the loop asks the driver for memory or gives it back{}. In a steady loop, PyTorch's cache "
          "makes that needless.",
          call_clause(out));
      out.advice("Take any torch.cuda.empty_cache() out of the loop, and skip the first steps when you trace.");
      out.advice(
          "If memory is nearly full or the shapes vary, set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or use a "
          "smaller batch.");
      return;
    case Cause::CpuOffload:
      out.summary("Slowed by work on the CPU: {}.", idle_phrase(out));
      out.evidence("In that time the loop runs long operators that give the GPU nothing to do{}.", call_clause(out));
      out.advice("See which tensors are on the CPU, and move that work to the GPU or into the DataLoader's workers.");
      return advise_stacks(out);
    case Cause::Logging:
      out.summary("Slowed by logging: {}.", idle_phrase(out));
      out.advice("Log less often, such as every 50 steps, or from a background thread.");
      return;
    case Cause::Recompiles:
      out.summary("The job stops to compile: {}.", idle_phrase(out));
      out.advice(
          "If the trace has the first steps, that is expected: trace later ones. If not, run with "
          "TORCH_LOGS=recompiles to see why it compiles again.");
      return;
    default:
      out.summary("Slowed by Python code: {}.", idle_phrase(out));
      out.evidence("In that time the loop runs Python or waits{}, and launches no kernel.", call_clause(out));
      out.advice(
          "Take that work out of the loop: do it once beforehand, in worker processes such as a DataLoader's, or with "
          "tensors on the GPU.");
      return advise_stacks(out);
  }
}

void word_checkpoint(Writer& out) {
  out.summary("The job stops to write a checkpoint: {}.", idle_phrase(out));
  out.evidence("A trace is too short to show how often it does that.");
  out.advice("Save in the background (torch.distributed.checkpoint.async_save), to faster storage, or less often.");
}

void word_unexplained(Writer& out) {
  out.summary("Underused: {}.", idle_phrase(out));
  const IdleCause cause = idle_cause_named(out.facts.text(Fact::IdleCause));
  if (cause == IdleCause::Queued) {
    out.evidence(
        "Its kernels are launched in time, and still start late. It may be running work that this trace does not "
        "have.");
    out.advice("Look for another process on this GPU, or for a stream that waits for another GPU.");
  } else if (cause == IdleCause::Driver) {
    out.evidence(
        "In that time the CPU is in long calls of the GPU's runtime{}. Loading a kernel for its first use, and the "
        "profiler itself, both do that.",
        call_clause(out));
    out.advice("Trace a few steps after the job has warmed up, as with schedule(wait=5, warmup=2, active=3).");
  } else if (out.facts.has(Fact::IdleCause)) {
    out.evidence(
        "This trace does not show what the CPU did in that time. Starting up, loading data and a lack of requests all "
        "look like this.");
    out.advice(
        "Trace only steady steps, with the CPU's side: use torch.profiler with CPU and CUDA activities, or add NVTX "
        "ranges and use nsys export --type sqlite.");
  } else {
    out.evidence("No single cause stands out. The table of idle time below lists them all.");
    out.advice("Use a larger batch, so that the CPU's work in each step matters less.");
  }
}

void word_launch_bound(Writer& out) {
  if (out.facts.text(Fact::Pattern) == "small-grids") {
    out.summary(
        "Kernels are too small to fill the GPU: it is {} busy, but only {} of its {:.0f} SMs (compute units) get any "
        "work.",
        percent(out[Fact::Utilization]), percent(out[Fact::SmCoverage]), out[Fact::SmCount]);
    out.evidence("Their grids have fewer blocks than the GPU has SMs. Most time goes to {}.",
                 out.facts.text(Fact::Kernel));
    out.advice(
        "Give each kernel more to do side by side: use a larger batch, fuse small kernels with torch.compile, or lay "
        "out the tensor so that its long side is the parallel one.");
    return;
  }
  out.summary("Kernels are too short to keep the GPU busy: between them, {}.", idle_phrase(out));
  out.evidence("It runs {} kernels a second, of {} on average, and then waits for the next.",
               human_number(out[Fact::KernelRate]), precise_duration(out[Fact::KernelSeconds]));
  if (const auto coverage = out.facts.number(Fact::SmCoverage))
    out.evidence("They use only {} of its SMs (compute units).", percent(*coverage));
  out.evidence("{}", kTracingOverhead);
  if (out.facts.is(Fact::IsCompiled))
    return out.advice(
        "Use a larger batch. The job uses torch.compile already, so try mode='reduce-overhead', and look for graph "
        "breaks with TORCH_LOGS=graph_breaks.");
  if (idle_cause_named(out.facts.text(Fact::IdleCause)) == IdleCause::BetweenKernels)
    return out.advice("Use a larger batch, or fuse kernels with torch.compile.");
  out.advice("Use a larger batch, fuse kernels with torch.compile, or replay them as {}.", graph_of_kernels(out.gpu()));
}

void word_transfer_bound(Writer& out) {
  out.summary("Slowed by copies {} the host: they take {} of the time, with no kernel running.",
              out.facts.text(Fact::Direction) == "to" ? "from" : "to", percent(out[Fact::TimeShare]));
  if (out[Fact::Traffic] > 0) out.evidence("They run at {}.", human_rate(out[Fact::Traffic]));
  if (out[Fact::PageableShare] >= 0.5) {
    out.evidence("{} of their time is with pageable memory, which is slower than pinned memory and blocks the CPU.",
                 percent(out[Fact::PageableShare]));
    out.advice("Use pinned memory (pin_memory=True in the DataLoader), and copy with non_blocking=True.");
  } else {
    out.advice("Copy the next batch on a second stream while the GPU computes.");
  }
  out.advice("Copy less: keep tensors on the GPU, and send data in its smallest form (uint8, not float).");
}

void word_plain_math(Writer& out) {
  constexpr double kFirstWithBf16 = 8;
  const bool uses_some = out[Fact::TensorShare] >= 0.1;
  out.summary("{}: matmuls and convolutions in plain FP32 take {} of the {}.",
              uses_some ? "Much of the math misses the tensor cores" : "The tensor cores are idle",
              percent(out[Fact::TimeShare]), out[Fact::TracedSeconds] > 0 ? "time" : "kernels' time");
  out.evidence("The kernels' names show it. The largest is {}.", out.facts.text(Fact::Kernel));
  if (const auto gain = out.facts.number(Fact::TensorGain))
    out.evidence("This GPU's tensor cores are rated at {} times its FP32 rate.", human_number(*gain));
  if (below(out.facts.number(Fact::Capability), kFirstWithBf16) ||
      contains_any(out.facts.text(Fact::Kernel), {"volta", "turing"}))
    return out.advice(
        "Use torch.autocast with float16, and a GradScaler for training. This GPU has neither bfloat16 nor TF32.");
  out.advice("Use torch.autocast with bfloat16, or allow TF32: torch.set_float32_matmul_precision('high')");
}

void word_late_rank(Writer& out) {
  const std::string who = out.facts.has(Fact::Rank) ? sprint("rank {:.0f}", out[Fact::Rank]) : gpu_label(out.gpu());
  out.summary("One rank slows the whole job: the others wait for {} in their collectives, for {} of the time.", who,
              percent(out[Fact::TimeShare]));
  out.evidence("It arrives last at {:.0f} of {:.0f} collectives.", out[Fact::LateArrivals], out[Fact::Collectives]);
  if (out.finding.cause == Cause::Imbalance) {
    out.evidence("Its GPU computes for {} more of the time than theirs.", percent(out[Fact::ExtraCompute]));
    out.advice(
        "Balance the sequence lengths or the layers across ranks. If all have the same work, check this GPU's clock: "
        "gpuwhy explain");
    return;
  }
  if (out[Fact::ExtraIdle] >= out[Fact::TimeShare] / 2)
    out.evidence("Its GPU is idle for {} more of the time than theirs, so its CPU is what is late.",
                 percent(out[Fact::ExtraIdle]));
  out.advice(
      "Look for what only this rank does or waits for, such as logging or slow data. To see its idle time alone, pass "
      "only its trace.");
}

}  // namespace

template <>
void word<FindingId::CommunicationBound>(Writer& out) {
  out.summary("Limited by communication: for {} of the time, the GPU only waits for a collective.",
              percent(out[Fact::TimeShare]));
  if (!out.facts.has(Fact::Kernel)) {
    out.evidence("The CPU waits in a barrier, or in a collective of the Gloo backend.");
    out.advice("Use the NCCL backend for tensors on the GPU, and take barriers out of the loop.");
  } else {
    out.evidence("Compute overlaps {} of the communication. Most of it is {}.", percent(out[Fact::OverlapShare]),
                 out.facts.text(Fact::Kernel));
    out.advice(
        "Communicate less for each step: use a larger batch, gradient accumulation with no_sync(), or bf16 gradients. "
        "Keep tensor parallelism within one machine.");
    out.advice("Check that NCCL uses the fastest link: run with NCCL_DEBUG=INFO, and see 'gpuwhy topo'.");
  }
  if (!out.facts.is(Fact::HasAllRanks))
    out.evidence("Some of this may be a wait for a late rank. The traces of all the ranks would show that.");
}

bool word_traced(Writer& out) {
  constexpr auto kWordings =
      std::to_array<std::pair<FindingId, void (*)(Writer&)>>({{FindingId::InputStarved, word_starved},
                                                              {FindingId::HostBound, word_host_bound},
                                                              {FindingId::Underused, word_unexplained},
                                                              {FindingId::CheckpointStalls, word_checkpoint},
                                                              {FindingId::LaunchBound, word_launch_bound},
                                                              {FindingId::TransferBound, word_transfer_bound},
                                                              {FindingId::NoTensorCores, word_plain_math},
                                                              {FindingId::Straggler, word_late_rank}});
  const auto* own = std::ranges::find_if(kWordings, [&](const auto& row) { return row.first == out.finding.id; });
  const bool is_as_for_stacks = out.finding.cause == Cause::LoopBlocked || out.finding.cause == Cause::Gc;
  if (!out.facts.has(Fact::TracedSeconds) || own == kWordings.end() || is_as_for_stacks) return false;
  own->second(out);
  if (out.facts.text(Fact::Pattern) == "bursts")
    out.evidence("The trace has no repeating steps, so this may be only the job's start.");
  add_steps(out);
  return true;
}

std::string precise_duration(double seconds) {
  if (seconds < 999.5e-6) return human_number(seconds * 1e6) + " µs";
  return seconds < 0.9995 ? human_number(seconds * 1e3) + " ms"
         : seconds < 10   ? sprint("{:.2f} s", seconds)
                          : human_duration(seconds);
}

std::string_view idle_cause_phrase(IdleCause cause) {
  constexpr auto kPhrases = std::to_array<std::string_view>(
      {"loading data, with no workers", "waiting for data", "launching, after a sync", "launching kernels",
       "running Python", "running operators on the CPU", "asleep", "allocating memory", "preparing a copy", "compiling",
       "collecting garbage", "logging", "saving a checkpoint", "in a collective", "in the GPU's runtime",
       "ahead (gaps between kernels)", "ahead (kernels start late)", "not in the trace"});
  static_assert(kPhrases.size() == static_cast<size_t>(IdleCause::Count));
  return kPhrases[static_cast<size_t>(cause)];
}

std::string classes_phrase(std::span<const KernelTime> kernels, size_t most) {
  const diagnose::ClassSeconds seconds = diagnose::seconds_by_class(kernels);
  const double all = std::accumulate(seconds.begin(), seconds.end(), 0.0);
  std::vector<std::pair<double, KernelClass>> shares;
  for (size_t i = 0; i < seconds.size(); ++i) {
    if (seconds[i] > 0.005 * all) shares.emplace_back(seconds[i] / all, static_cast<KernelClass>(i));
  }
  std::ranges::sort(shares, std::greater{});
  std::vector<std::string> parts;
  for (const auto& [share, kernel_class] : shares) {
    if (parts.size() < most) parts.push_back(sprint("{} {}", name_of(kernel_class), percent(share)));
  }
  return join(parts, ", ");
}

std::string describe_traced_state(const diagnose::GpuRun& gpu) {
  const TimeSplit& time = diagnose::trace_of(gpu).time;
  if (time.seconds() == 0) return "No verdict: this is a summary of the kernels, with no timeline.";
  return sprint("The GPU is busy {} of the time, and computes for {}.", percent(1 - time.idle / time.seconds()),
                percent(time.compute / time.seconds()));
}

std::string reason_for_doubt_in_trace(Doubt doubt) {
  if (doubt == Doubt::NoUtilization) return "It shows which kernels take the time, but not how long the GPU is idle.";
  if (doubt == Doubt::TooShort) return "The trace has too little work to judge.";
  if (doubt == Doubt::LightLoad) return "Its kernels' names and grids do not show that they make good use of it.";
  return doubt == Doubt::PartlyBusy ? "It loses time in several ways, and none of them is large." : "";
}

std::string way_to_settle_trace(Doubt doubt) {
  if (doubt == Doubt::NoUtilization) return "Pass the whole trace: nsys export --type sqlite REPORT.nsys-rep";
  if (doubt == Doubt::TooShort) return "Trace a few whole steps.";
  return doubt == Doubt::LightLoad ? "To see how hard the GPU works, run this while the job runs: gpuwhy explain" : "";
}

}  // namespace gpuwhy::view
