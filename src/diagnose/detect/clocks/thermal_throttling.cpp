#include "diagnose/detect/clocks/clocks.h"
#include "diagnose/detect/common_facts.h"
#include "diagnose/detect/detector.h"
#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kThrottledShare = 0.05;  // of the run,
constexpr double kLongThrottle = 60;      // or this many seconds
constexpr double kClockHeldDown = 0.97;   // of the highest; some laptops raise the thermal flag at full clock

double share_of(const GpuWindow& window) {
  return throttled_share(window, Metric::ThrottleThermal, Metric::ThermalThrottled).value_or(0);
}

class ThermalThrottlingDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& /*all*/) override {
    // At idle the flag costs nothing.
    if (!is_flagged_for_heat(window) || below(window.mean(Metric::Utilization), threshold::kActivity)) return;
    throttled_.merge(window);
    seconds_ += share_of(window) * window.seconds;
  }

  void report(const GpuRun& gpu, const Run& /*run*/, Findings& findings) const override {
    if (throttled_.empty() || seconds_ < std::min(kThrottledShare * gpu.active_seconds(), kLongThrottle)) return;
    const bool by_flag_alone = !(throttled_.mean(Metric::ThermalThrottled) > 0.0);
    if (by_flag_alone &&
        at_least(ratio(throttled_.mean(Metric::SmClock), throttled_.mean(Metric::SmClockMax)), kClockHeldDown))
      return;
    Finding finding = finding_about(throttled_, FindingId::ThermalThrottling, Severity::Warning,
                                    gpu.is_snapshot() ? Confidence::Medium : Confidence::High);
    add_time_facts(finding.facts, seconds_, gpu);
    add_peak_temperatures(finding.facts, throttled_);
    add_clock_loss(finding, throttled_, gpu);
    findings.push_back(std::move(finding));
  }

 private:
  GpuWindow throttled_;
  double seconds_ = 0;
};

}  // namespace

template <>
Detectors detectors_of<FindingId::ThermalThrottling>() {
  return {.of_each_gpu = {make<ThermalThrottlingDetector>}};
}

}  // namespace gpuwhy::diagnose
