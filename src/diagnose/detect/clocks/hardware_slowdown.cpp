#include "diagnose/detect/clocks/clocks.h"
#include "diagnose/detect/common_facts.h"
#include "diagnose/detect/detector.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/limits.h"
#include "model/gpu_models.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kSlowedShare = 0.05;  // of the run,
constexpr double kLongSlowdown = 60;   // or this many seconds, make it critical

class HardwareSlowdownDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& /*all*/) override {
    const auto named = larger(window.mean(Metric::ThrottleHardwareThermal), window.mean(Metric::ThrottlePowerBrake));
    // The general flag also shows for a moment when the P-state changes, so alone it counts only under load.
    const auto general = below(window.mean(Metric::Utilization), threshold::kActivity)
                             ? std::nullopt
                             : window.mean(Metric::ThrottleHardware);
    const double share = larger(named, general).value_or(0);
    if (share == 0) return;
    slowed_.merge(window);
    seconds_ += share * window.seconds;
    ++windows_;
  }

  void report(const GpuRun& gpu, const Run& /*run*/, Findings& findings) const override {
    const bool thermal = slowed_.metrics.max(Metric::ThrottleHardwareThermal) > 0.0;
    const bool brake = slowed_.metrics.max(Metric::ThrottlePowerBrake) > 0.0;
    if (slowed_.empty() || (windows_ < 2 && !thermal && !brake && !gpu.is_snapshot())) return;
    const bool lasting = seconds_ >= std::min(kSlowedShare * gpu.active_seconds(), kLongSlowdown);
    Finding finding =
        finding_about(slowed_, FindingId::HardwareSlowdown, lasting ? Severity::Critical : Severity::Warning,
                      windows_ >= 2 ? Confidence::High : Confidence::Medium);
    finding.cause = thermal && !is_too_cool_to_throttle(slowed_) ? Cause::Thermal
                    : brake                                      ? Cause::PowerBrake
                                                                 : Cause::None;
    finding.facts = {{Fact::Temperature, slowed_.metrics.max(Metric::Temperature)}};
    add_time_facts(finding.facts, seconds_, gpu);
    add_power_facts(finding.facts, slowed_);
    add_clock_loss(finding, slowed_, gpu);
    findings.push_back(std::move(finding));
  }

 private:
  GpuWindow slowed_;
  double seconds_ = 0;
  int windows_ = 0;
};

}  // namespace

template <>
Detectors detectors_of<FindingId::HardwareSlowdown>() {
  return {.of_each_gpu = {make<HardwareSlowdownDetector>}};
}

}  // namespace gpuwhy::diagnose
