#include "diagnose/detect/clocks/clocks.h"
#include "diagnose/detect/detectors.h"
#include "diagnose/phrases.h"
#include "diagnose/thresholds.h"
#include "model/gpu_models.h"

namespace gpuwhy::diagnose {
namespace {

using namespace threshold;

class HardwareSlowdownDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& /*all*/) override {
    const auto named = larger(window.mean(Metric::ThrottleHardwareThermal), window.mean(Metric::ThrottlePowerBrake));
    // The general flag also shows for a moment when the P-state changes, so alone it counts only under load.
    const auto general =
        below(window.mean(Metric::Utilization), kActivity) ? std::nullopt : window.mean(Metric::ThrottleHardware);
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
    const bool lasting = seconds_ >= std::min(kThrottledShare * gpu.active_seconds(), kLongThrottle);
    Finding finding =
        finding_about(slowed_, FindingId::HardwareSlowdown, lasting ? Severity::Critical : Severity::Warning,
                      windows_ >= 2 ? Confidence::High : Confidence::Medium);
    finding.cause = thermal ? Cause::Thermal : brake ? Cause::PowerBrake : Cause::None;
    finding.summary = sprint("The hardware is cutting its own clock{}.", for_how_long(seconds_, gpu));
    if (thermal) {
      const auto celsius = slowed_.metrics.max(Metric::Temperature);
      finding.evidence.push_back(
          sprint("Its emergency thermal slowdown is on{}.", celsius ? sprint(", at {:.0f} °C", *celsius) : ""));
      finding.advice = {"This is a cooling fault. Move the job, and have the fans and the heat sink checked."};
    } else if (!is_nvidia(gpu.gpu())) {
      finding.evidence.emplace_back(
          "Its PROCHOT signal is on. The board raises that for heat, or when its supply falls short.");
      finding.advice = {"Have the cooling and the power supply checked. On a laptop, try its own charger."};
    } else {
      finding.evidence.emplace_back(
          brake ? "The system has pulled the GPU's power brake."
                : "The driver reports a hardware slowdown, and not whether heat or power is the cause.");
      finding.advice = {
          brake ? "Move the job, and have the power supplies and the GPU's power cables checked. The BMC's event log "
                  "should name the cause."
                : "Move the job, and have the cooling, the power supplies and the GPU's power cables checked."};
    }
    if (slowed_.metrics.has(Metric::Power)) finding.evidence.push_back(sprint("It draws {}.", power_phrase(slowed_)));
    add_clock_loss(finding, slowed_, gpu);
    findings.push_back(std::move(finding));
  }

 private:
  GpuWindow slowed_;
  double seconds_ = 0;
  int windows_ = 0;
};

}  // namespace

std::unique_ptr<Detector> make_hardware_slowdown_detector() { return std::make_unique<HardwareSlowdownDetector>(); }

}  // namespace gpuwhy::diagnose
