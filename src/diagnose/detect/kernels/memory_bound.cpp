#include "diagnose/detect/detectors.h"
#include "diagnose/detect/dominant_state.h"
#include "diagnose/phrases.h"
#include "diagnose/vendor_advice.h"
#include "diagnose/window/state.h"
#include "model/gpu_models.h"

namespace gpuwhy::diagnose {
namespace {

// Always information: decoding is meant to be like this, and the readings do not tell it from training.
Finding describe(const GpuWindow& window) {
  Finding finding = finding_about(window, FindingId::MemoryBound, Severity::Info, Confidence::High);
  if (has_activity_counters(window)) {
    finding.summary =
        sprint("Limited by memory bandwidth: it uses {} of the peak, which is about all there is to be had.",
               percent(window.mean(Metric::DramActive).value_or(0)));
    finding.evidence.push_back(sprint("Activity: {}.", activity_phrase(window)));
  } else if (const auto bandwidth = window.mean(Metric::DramActive); bandwidth && !is_nvidia(*window.gpu)) {
    finding.confidence = Confidence::Medium;
    finding.summary = sprint("Probably limited by memory bandwidth: it uses {} of the peak.", percent(*bandwidth));
    finding.evidence = {"This GPU does not say how busy its matrix cores are meanwhile."};
  } else {
    finding.confidence = Confidence::Low;
    finding.summary = "Probably limited by memory bandwidth.";
    finding.evidence = {sprint("Its memory is in use {} of the time, while it draws only {}.",
                               percent(window.mean(Metric::MemoryBusy).value_or(0)), power_phrase(window)),
                        kCountersWouldSettle};
  }
  finding.advice = {
      "For LLM decoding this is normal: larger batches or quantized weights give more tokens for each byte read.",
      "For training, fuse element-wise operations (torch.compile) and use bf16. To find the kernels: " +
          command_to_find_memory_bound_kernels(*window.gpu)};
  return finding;
}

}  // namespace

std::unique_ptr<Detector> make_memory_bound_detector() {
  return std::make_unique<DominantStateDetector>(State::MemoryBound, describe);
}

}  // namespace gpuwhy::diagnose
