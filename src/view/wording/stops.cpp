#include "base/units.h"
#include "view/wording/gap_phrases.h"

namespace gpuwhy::view {

template <>
void word<FindingId::PeriodicStalls>(Writer& out) {
  const double stops = std::max(out[Fact::Episodes], 1.0);
  if (out.finding.cause == Cause::Validation) {
    out.summary("The job stops for validation: that leaves the GPU idle {} of the time.",
                percent(out[Fact::TimeShare]));
    out.evidence("It validated {:.0f} times, about every {}, and the GPU was idle for {} each time.", stops,
                 human_duration(out[Fact::Interval]), human_duration(out[Fact::Seconds] / stops));
    out.advice(
        "Validate less often (val_check_interval in Lightning, eval_steps in Transformers), or on fewer batches.");
    out.advice("Compute its metrics on the GPU, and give its DataLoader workers too.");
    return;
  }
  if (out.facts.is(Fact::WorksAlone)) {
    out.summary("This GPU repeatedly works alone while the other GPUs wait for it: that takes {} of the time.",
                percent(out[Fact::TimeShare]));
    out.evidence("It did so {:.0f} times, about every {}, for {} on average.", stops,
                 human_duration(out[Fact::Interval]), human_duration(out[Fact::Seconds] / stops));
    out.evidence("This is typical when one rank does the evaluation or sampling for all ranks.");
    out.advice("Split that work across the ranks (a DistributedSampler for the validation set), or do it less often.");
    return;
  }
  const bool is_waited_for = !out.finding.waiting_gpus.empty();
  out.summary("The GPU stops repeatedly{}: that takes {} of the time.",
              is_waited_for ? " while the other GPUs wait for it" : "", percent(out[Fact::TimeShare]));
  out.evidence("It stopped {:.0f} times, about every {}, for {} on average.", stops,
               human_duration(out[Fact::Interval]), human_duration(out[Fact::Seconds] / stops));
  if (!out.finding.where.empty()) return out.advice("Run that code less often, or in the background.");
  if (out.facts.is(Fact::HasHostIo)) {
    out.evidence(
        "The job writes almost nothing during the stops, so this looks like evaluation on the CPU, an upload, or the "
        "start of an epoch.");
  } else {
    out.evidence("This is typical of saving a checkpoint or evaluating{}.",
                 is_waited_for ? ", when one rank does it for all ranks" : "");
  }
  out.advice(
      "See what the job does every {}. Do it less often, or in the background (torch.distributed.checkpoint.async_save "
      "for checkpoints).",
      human_duration(out[Fact::Interval]));
  advise_how_to_get_stacks(out);
}

template <>
void word<FindingId::SlowStart>(Writer& out) {
  const Cause cause = out.finding.cause;
  const char* doing = cause == Cause::Compile ? "compiling" : cause == Cause::Import ? "importing modules" : "loading";
  if (out.facts.has(Fact::HasWorked)) {
    out.summary("Still {}: the GPU has had no work for {}.", doing, human_duration(out[Fact::Seconds]));
    out.evidence("The job is not stuck on the GPU. Its stacks show that it is {}.", doing);
  } else {
    out.summary("Slow start: {} passed before the real work began, which is {} of the job's time.",
                human_duration(out[Fact::Seconds]), percent(out[Fact::TimeShare]));
    out.evidence("The GPU was {} busy in that time, and then worked for {}.", percent(out[Fact::Utilization]),
                 human_duration(out[Fact::ActiveSeconds]));
    if (cause != Cause::None && !out.finding.where.empty())
      out.evidence("Most of the startup time was spent {}.", doing);
  }
  if (cause == Cause::Compile) {
    return out.advice(
        "Keep the compiler's cache between runs: set TORCHINDUCTOR_CACHE_DIR or JAX_COMPILATION_CACHE_DIR to a "
        "persistent folder. Compile a repeated block, and not the whole model.");
  }
  if (cause == Cause::Import)
    return out.advice(
        "Keep the environment on a local disk, with its .pyc files. python -X importtime shows the slow modules.");
  if (cause == Cause::Load) {
    if (out[Fact::ReadRate] >= 1e6)
      out.evidence("The job read {} from storage meanwhile.", human_rate(out[Fact::ReadRate]));
    out.advice(
        "Keep the weights and the data on a local disk, in a format that can be memory-mapped, such as safetensors.");
    return;
  }
  out.advice(
      "In a long job this hardly matters. For short ones, keep the process alive between runs, and cache what it loads "
      "and compiles.");
}

}  // namespace gpuwhy::view
