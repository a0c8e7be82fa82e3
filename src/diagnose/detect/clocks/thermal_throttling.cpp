#include "diagnose/detect/clocks/clocks.h"
#include "diagnose/detect/detectors.h"
#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {
namespace {

using namespace threshold;

double share_of(const GpuWindow& window) {
  return throttled_share(window, Metric::ThrottleThermal, Metric::ThermalThrottled).value_or(0);
}

class ThermalThrottlingDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& /*all*/) override {
    // At idle the flag costs nothing, and some laptops raise it there when they are cold.
    if (share_of(window) == 0 || below(window.mean(Metric::Utilization), kActivity)) return;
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
    finding.summary = sprint("Too hot: the driver lowers the clock{}.", for_how_long(seconds_, gpu));
    const auto core = throttled_.metrics.max(Metric::Temperature);
    const auto memory = throttled_.metrics.max(Metric::MemoryTemperature);
    if (core)
      finding.evidence.push_back(
          sprint("The core reaches {:.0f} °C{}.", *core, memory ? sprint(" and the memory {:.0f} °C", *memory) : ""));
    const auto hotspot = throttled_.metrics.max(Metric::HotspotTemperature);
    if (hotspot > core) finding.evidence.push_back(sprint("Its hottest point reaches {:.0f} °C.", hotspot.value_or(0)));
    if (!memory && !hotspot && below(core, 75))
      finding.evidence.emplace_back(
          "That is cool for a core, so the heat may be in the memory, which has no reading here.");
    add_clock_loss(finding, throttled_, gpu);
    finding.advice = {"Check the airflow: fans, dust, the inlet temperature, and cards packed against each other.",
                      "If its neighbours run cooler under the same load, have this GPU's heat sink looked at."};
    findings.push_back(std::move(finding));
  }

 private:
  GpuWindow throttled_;
  double seconds_ = 0;
};

}  // namespace

std::unique_ptr<Detector> make_thermal_throttling_detector() { return std::make_unique<ThermalThrottlingDetector>(); }

}  // namespace gpuwhy::diagnose
