#include "base/text.h"
#include "base/units.h"
#include "model/gpu_models.h"
#include "view/wording/phrases.h"
#include "view/wording/servers.h"
#include "view/wording/vendor_advice.h"
#include "view/wording/writer.h"

namespace gpuwhy::view {

template <>
void word<FindingId::LaunchBound>(Writer& out) {
  if (out.facts.has(Fact::Server)) return word_eager_steps(out);
  if (out.facts.is(Fact::HasCounters) && out.facts.has(Fact::SmActive)) {
    out.summary("Kernels are too small to fill the GPU: it is {} busy, but only {} of its compute units are active.",
                percent(out[Fact::Utilization]), percent(out[Fact::SmActive]));
    out.evidence("Activity: {}.", activity_phrase(out.facts));
    add_power_draw(out);
    if (out.facts.is(Fact::IsLaunchLimited))
      out.evidence("The process keeps a CPU core busy, and cannot launch kernels fast enough.");
  } else {
    out.summary("Busy but lightly loaded: the GPU is {} busy at only {}, which suggests small kernels.",
                percent(out[Fact::Utilization]), power_phrase(out.facts));
    out.evidence("Its memory controller is {} busy.", percent(out[Fact::MemoryBusy]));
    add_lack_of_counters(out);
  }
  out.advice("Use a larger batch, fuse kernels with torch.compile, or replay them as {}.", graph_of_kernels(out.gpu()));
  out.advice("To see the kernels: {}", command_to_list_kernels(out.gpu()));
}

template <>
void word<FindingId::MemoryBound>(Writer& out) {
  if (out.facts.is(Fact::HasCounters)) {
    out.summary(
        "Limited by memory bandwidth: the job uses {} of the peak, which is about the most that is possible in "
        "practice.",
        percent(out[Fact::DramActive]));
    out.evidence("Activity: {}.", activity_phrase(out.facts));
  } else if (out.facts.has(Fact::DramActive) && !is_nvidia(out.gpu())) {
    out.summary("Probably limited by memory bandwidth: the job uses {} of the peak.", percent(out[Fact::DramActive]));
    out.evidence("This GPU does not report how busy its matrix cores are.");
  } else {
    out.summary("Probably limited by memory bandwidth.");
    out.evidence("The GPU's memory controller is {} busy{}.", percent(out[Fact::MemoryBusy]),
                 out.facts.has(Fact::Power) ? ", while it draws " + power_phrase(out.facts) : "");
    add_lack_of_counters(out);
  }
  out.advice(
      "For LLM decoding this is normal: larger batches or quantized weights give more tokens for each byte read.");
  out.advice("For training, fuse element-wise operations (torch.compile) and use bf16. To find the kernels: {}",
             command_to_find_memory_bound_kernels(out.gpu()));
}

template <>
void word<FindingId::TransferBound>(Writer& out) {
  const bool over_nvlink = out.finding.cause == Cause::NvlinkTraffic;
  out.summary("The GPU is busy moving data, not computing: {} over {}.", human_rate(out[Fact::Traffic]),
              over_nvlink ? "NVLink" : "PCIe");
  if (const auto share = out.facts.number(Fact::LinkShare))
    out.evidence("The data moves {} the GPU, at {} of the link's theoretical bandwidth.",
                 out.facts.text(Fact::Direction), percent(*share));
  if (out.facts.has(Fact::SmActive)) {
    out.evidence("Activity: {}.", activity_phrase(out.facts));
  } else {
    add_lack_of_counters(out);
  }
  out.advice("{}", over_nvlink ? "Communicate less for each step: a larger batch or gradient accumulation, bf16 "
                                 "gradients, or less tensor parallelism."
                               : "Keep tensors on the GPU, send data in its smallest form (uint8, not float), and "
                                 "copy from pinned memory with non_blocking=True.");
  out.advice("To see the copies: {}", command_to_list_kernels(out.gpu()));
}

}  // namespace gpuwhy::view
