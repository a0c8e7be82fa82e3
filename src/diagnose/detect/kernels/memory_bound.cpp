#include "diagnose/detect/common_facts.h"
#include "diagnose/detect/detector.h"
#include "diagnose/detect/kernels/dominant_state.h"
#include "diagnose/window/state.h"
#include "model/gpu_models.h"

namespace gpuwhy::diagnose {
namespace {

// Always information: decoding is meant to be like this, and the readings do not tell it from training.
Finding describe_memory_bound(const GpuWindow& window) {
  const bool has_bandwidth = window.metrics.has(Metric::DramActive) && !is_nvidia(*window.gpu);
  Finding finding = finding_about(window, FindingId::MemoryBound, Severity::Info,
                                  has_activity_counters(window) ? Confidence::High
                                  : has_bandwidth               ? Confidence::Medium
                                                                : Confidence::Low);
  add_activity_facts(finding.facts, window);
  add_power_facts(finding.facts, window);
  return finding;
}

}  // namespace

template <>
Detectors detectors_of<FindingId::MemoryBound>() {
  return {.of_each_gpu = {make<DominantStateDetector<State::MemoryBound, describe_memory_bound>>}};
}

}  // namespace gpuwhy::diagnose
