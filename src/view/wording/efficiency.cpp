#include "base/text.h"
#include "base/units.h"
#include "model/gpu_models.h"
#include "view/wording/phrases.h"
#include "view/wording/vendor_advice.h"
#include "view/wording/writer.h"

namespace gpuwhy::view {
namespace {

void word_below_baseline(Writer& out) {
  const bool by_tensor = out.finding.cause == Cause::TensorRate;
  out.summary("Below this workload's baseline: {} is {} of the usual.",
              by_tensor ? "its tensor core activity" : "its busy time", percent(out[Fact::Speed]));
  out.evidence("Over {}, {} {}. In {:.0f} earlier periods of the same command on {}, the median was {}.",
               human_duration(out[Fact::Seconds]), by_tensor ? "the tensor cores were active" : "the GPU was busy",
               percent(out[Fact::Measured]), out[Fact::EarlierRuns], out.facts.text(Fact::Hardware),
               percent(out[Fact::Usual]));
  out.advice(
      "Look at what changed: the code, the data, the machine, or other jobs on it. 'gpuwhy explain' may name the "
      "cause.");
}

}  // namespace

template <>
void word<FindingId::NoTensorCores>(Writer& out) {
  out.summary("The tensor cores are idle: the arithmetic runs in plain FP32.");
  out.evidence("Activity: {}.", activity_phrase(out.facts));
  if (const auto gain = out.facts.number(Fact::TensorGain))
    out.evidence("This GPU's tensor cores are rated at {} times its FP32 rate.", human_number(*gain));
  if (!out.facts.is(Fact::IsTraining))
    out.evidence("If this is a simulation and not a neural network, that is expected.");
  out.advice("Use torch.autocast with bfloat16, or allow TF32: torch.set_float32_matmul_precision('high')");
  out.advice("To see which kernels: {}", command_to_list_kernels(out.gpu()));
}

template <>
void word<FindingId::Contention>(Writer& out) {
  out.summary("Jobs share this GPU and slow each other: it is fully busy, and they take turns.");
  std::vector<std::string> competitors = out.facts.texts(Fact::Competitors);
  const std::vector<double> shares = out.facts.numbers(Fact::CompetitorShares);
  for (size_t i = 0; i < std::min(competitors.size(), shares.size()); ++i)
    competitors[i] += " gets " + percent(shares[i]);
  out.evidence("Of the GPU's time, {}.", listed(competitors));
  if (out.facts.has(Fact::OtherProcesses)) out.evidence("Also on this GPU: {}.", out.facts.text(Fact::OtherProcesses));
  out.advice("{}", is_nvidia(out.gpu()) ? "Give each job its own GPU (CUDA_VISIBLE_DEVICES). If they must share, MPS "
                                          "(NVIDIA's Multi-Process Service) lets their kernels run side by side."
                                        : "Give each job its own GPU; 'gpuwhy pick' finds a free one.");
}

template <>
void word<FindingId::Regression>(Writer& out) {
  if (out.facts.has(Fact::Hardware)) return word_below_baseline(out);
  const bool is_time = out.finding.cause == Cause::WallTime;
  const auto show = [&](Fact fact) {
    return is_time ? human_duration(out[fact]) : sprint("{} {}/s", human_number(out[fact]), out.facts.text(Fact::Unit));
  };
  out.summary("Slower than usual: this workload runs at {} of its usual speed.", percent(out[Fact::Speed]));
  out.evidence(
      "This run: {}. The median of its last {:.0f} runs on the same hardware: {}. A difference of up to {} counts as "
      "normal variation.",
      show(Fact::Measured), out[Fact::EarlierRuns], show(Fact::Usual), show(Fact::Tolerance));
  out.advice(
      "{}",
      is_time ? "If this run had more work to do, make the job report tokens=N or samples=N, or give it another --name."
              : "Look at what changed: the code, the data, the machine, or other jobs on it.");
  out.advice("To compare it with a recording of a good run: gpuwhy compare GOOD THIS");
}

}  // namespace gpuwhy::view
