#include "diagnose/detect/detectors.h"
#include "diagnose/detect/dominant_state.h"
#include "diagnose/phrases.h"
#include "diagnose/vendor_advice.h"
#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {
namespace {

Finding describe(const GpuWindow& window) {
  const double utilization = window.mean(Metric::Utilization).value_or(0);
  const auto sm = window.mean(Metric::SmActive);
  Finding finding = finding_about(window, FindingId::LaunchBound, Severity::Warning, Confidence::High);
  if (has_activity_counters(window) && sm) {
    finding.summary = sprint("Kernels too small to fill the GPU: it reads {} busy, but only {} of its SMs are active.",
                             percent(utilization), percent(*sm));
    finding.evidence.push_back(sprint("Activity: {}.", activity_phrase(window)));
    if (window.metrics.has(Metric::Power)) finding.evidence.push_back(sprint("It draws {}.", power_phrase(window)));
    finding.seconds_lost = window.seconds * (1 - *sm);
    if (utilization < threshold::kFullyBusy &&
        at_least(window.host.mean(HostSignal::MainCpu), threshold::kThreadBusy)) {
      finding.evidence.emplace_back("The process keeps a core busy, and cannot launch them fast enough.");
    }
  } else {
    finding.severity = Severity::Info;
    finding.confidence = Confidence::Low;
    finding.summary = sprint("Busy but lightly loaded: it reads {} busy at only {}, which suggests small kernels.",
                             percent(utilization), power_phrase(window));
    finding.evidence = {
        sprint("Its memory is in use {} of the time.", percent(window.mean(Metric::MemoryBusy).value_or(0))),
        kCountersWouldSettle};
  }
  finding.advice = {sprint("Use a larger batch, fuse kernels with torch.compile, or replay them as {}.",
                           graph_of_kernels(*window.gpu)),
                    "To see the kernels: " + command_to_list_kernels(*window.gpu)};
  return finding;
}

}  // namespace

std::unique_ptr<Detector> make_launch_bound_detector() {
  return std::make_unique<DominantStateDetector>(State::LaunchBound, describe);
}

}  // namespace gpuwhy::diagnose
