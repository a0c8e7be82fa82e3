#include "diagnose/detect/common_facts.h"
#include "diagnose/detect/detector.h"
#include "diagnose/detect/kernels/dominant_state.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {
namespace {

// Cores. With gaps between kernels too, a thread this busy is what limits them.
constexpr double kLaunchingThreadBusy = 0.85;

Finding describe_launch_bound(const GpuWindow& window) {
  const auto sm = window.mean(Metric::SmActive);
  const bool is_measured = has_activity_counters(window) && sm;
  Finding finding = finding_about(window, FindingId::LaunchBound, is_measured ? Severity::Warning : Severity::Info,
                                  is_measured ? Confidence::High : Confidence::Low);
  add_activity_facts(finding.facts, window);
  add_power_facts(finding.facts, window);
  if (!is_measured) return finding;
  finding.seconds_lost = window.seconds * (1 - *sm);
  if (const auto cpu = window.host.mean(HostSignal::MainCpu)) {
    finding.facts.set(Fact::IsLaunchLimited, *cpu >= kLaunchingThreadBusy &&
                                                 !at_least(window.mean(Metric::Utilization), threshold::kFullyBusy));
  }
  return finding;
}

}  // namespace

template <>
Detectors detectors_of<FindingId::LaunchBound>() {
  return {.of_each_gpu = {make<DominantStateDetector<State::LaunchBound, describe_launch_bound>>}};
}

}  // namespace gpuwhy::diagnose
