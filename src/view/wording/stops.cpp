#include "base/units.h"
#include "view/wording/writer.h"

namespace gpuwhy::view {

template <>
void word<FindingId::PeriodicStalls>(Writer& out) {
  const double stops = std::max(out[Fact::Episodes], 1.0);
  if (out.facts.is(Fact::WorksAlone)) {
    out.summary("Works alone again and again while the other GPUs wait for it: that takes {} of the time.",
                percent(out[Fact::TimeShare]));
    out.evidence("It did so {:.0f} times, about every {}, for {} on average.", stops,
                 human_duration(out[Fact::Interval]), human_duration(out[Fact::Seconds] / stops));
    out.evidence("That is how evaluating or sampling looks, when one rank does it for all.");
    out.advice(
        "Share that work out over the ranks (a DistributedSampler for the validation set), or do it less often.");
    return;
  }
  const bool is_waited_for = !out.finding.waiting_gpus.empty();
  out.summary("Stops again and again{}: that takes {} of the time.",
              is_waited_for ? " while the other GPUs wait for it" : "", percent(out[Fact::TimeShare]));
  out.evidence("It stopped {:.0f} times, about every {}, for {} on average.", stops,
               human_duration(out[Fact::Interval]), human_duration(out[Fact::Seconds] / stops));
  if (out.facts.is(Fact::HasHostIo)) {
    out.evidence(
        "The job writes next to nothing then, so this looks like evaluation on the CPU, an upload, or the start of an "
        "epoch.");
  } else {
    out.evidence("That is how saving a checkpoint or evaluating looks{}.",
                 is_waited_for ? ", when one rank does it for all" : "");
  }
  out.advice(
      "See what the job does every {}. Do it less often, or in the background (torch.distributed.checkpoint.async_save "
      "for checkpoints).",
      human_duration(out[Fact::Interval]));
}

template <>
void word<FindingId::SlowStart>(Writer& out) {
  out.summary("Slow start: {} passed before the real work began, which is {} of the job's time.",
              human_duration(out[Fact::Seconds]), percent(out[Fact::TimeShare]));
  out.evidence("The GPU was {} busy in that time, and then worked for {}.", percent(out[Fact::Utilization]),
               human_duration(out[Fact::ActiveSeconds]));
  if (out.finding.cause == Cause::Load) {
    out.evidence("The job read {} from storage meanwhile.", human_rate(out[Fact::ReadRate]));
    out.advice(
        "Keep the weights and the data on a local disk, in a format that is mapped and not parsed, such as "
        "safetensors.");
    return;
  }
  out.advice(
      "In a long job this hardly matters. For short ones, keep the process alive between runs, and cache what it loads "
      "and compiles.");
}

}  // namespace gpuwhy::view
