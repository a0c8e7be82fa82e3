#include "diagnose/detect/clocks/clocks.h"
#include "diagnose/detect/detectors.h"
#include "diagnose/thresholds.h"
#include "diagnose/vendor_advice.h"
#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {
namespace {

using namespace threshold;

// Locked clocks (nvidia-smi -lgc) may raise no flag at all. What shows is a low clock with nothing to account for it.
bool is_low_for_no_reason(const GpuWindow& window) {
  for (const Metric reason :
       {Metric::ThrottlePowerCap, Metric::ThrottleThermal, Metric::ThrottleHardware, Metric::ThrottleSyncBoost}) {
    if (window.metrics.max(reason) != 0.0) return false;
  }
  return below(ratio(window.mean(Metric::SmClock), window.mean(Metric::SmClockMax)), kLockedClock) &&
         at_least(window.mean(Metric::Utilization), kRankBusy) &&
         below(ratio(window.mean(Metric::Power), power_limit(window)), kFullPower);
}

class ClocksLimitedDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& /*all*/) override {
    if (!window.rhythm.worked) return;
    if (at_least(window.mean(Metric::ThrottleClockSetting), 0.5) || is_low_for_no_reason(window))
      limited_.merge(window);
  }

  void report(const GpuRun& gpu, const Run& /*run*/, Findings& findings) const override {
    if (limited_.empty() || limited_.seconds < std::min(kDominantShare * gpu.active_seconds(), kLongLoss)) return;
    const bool flagged = at_least(limited_.mean(Metric::ThrottleClockSetting), 0.5);
    const Stat* clock = limited_.metrics.find(Metric::SmClock);
    if (!below(clock_share(limited_, gpu), kSlowClock) || (!flagged && (clock->min != clock->max || gpu.is_snapshot())))
      return;
    Finding finding = finding_about(limited_, FindingId::ClocksLimited, Severity::Warning,
                                    flagged ? Confidence::High : Confidence::Medium);
    finding.summary =
        sprint("The clock is {} at {}.", flagged ? "pinned by a setting" : "stuck", megahertz(clock->mean()));
    if (!flagged)
      finding.evidence.emplace_back("It never moves under full load, and neither power nor heat holds it down.");
    add_clock_loss(finding, limited_, gpu);
    finding.advice = {"Benchmarks pin clocks and often leave them so. An administrator can undo it: " +
                      command_to_reset_clocks(gpu.gpu())};
    findings.push_back(std::move(finding));
  }

 private:
  GpuWindow limited_;
};

}  // namespace

std::unique_ptr<Detector> make_clocks_limited_detector() { return std::make_unique<ClocksLimitedDetector>(); }

}  // namespace gpuwhy::diagnose
