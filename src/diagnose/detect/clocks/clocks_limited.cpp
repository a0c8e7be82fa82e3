#include "diagnose/detect/clocks/clocks.h"
#include "diagnose/detect/detector.h"
#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kFullLoad = 0.9;         // utilization; under less, a GPU lowers its clock by itself
constexpr double kNearPowerLimit = 0.85;  // of the limit; from here on, power may be what holds the clock down
constexpr double kNoticeablyLow = 0.9;    // of the highest clock; a setting just under it costs little
constexpr double kLimitedShare = 0.5;     // of the run,
constexpr double kLongLimit = 600;        // or this many seconds
constexpr double kLockedClock = 0.75;     // of the maximum; GeForce cards run at 80% of theirs when well

// Locked clocks (nvidia-smi -lgc) may raise no flag at all. What shows is a low clock with nothing to account for it.
bool is_low_for_no_reason(const GpuWindow& window) {
  for (const Metric reason :
       {Metric::ThrottlePowerCap, Metric::ThrottleThermal, Metric::ThrottleHardware, Metric::ThrottleSyncBoost}) {
    if (window.metrics.max(reason) != 0.0) return false;
  }
  return below(ratio(window.mean(Metric::SmClock), window.mean(Metric::SmClockMax)), kLockedClock) &&
         at_least(window.mean(Metric::Utilization), kFullLoad) &&
         below(ratio(window.mean(Metric::Power), power_limit(window)), kNearPowerLimit);
}

class ClocksLimitedDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& /*all*/) override {
    if (!window.work_pattern.worked) return;
    if (at_least(window.mean(Metric::ThrottleClockSetting), 0.5) || is_low_for_no_reason(window))
      limited_.merge(window);
  }

  void report(const GpuRun& gpu, const Run& /*run*/, Findings& findings) const override {
    if (limited_.empty() || limited_.seconds < std::min(kLimitedShare * gpu.active_seconds(), kLongLimit)) return;
    const bool flagged = at_least(limited_.mean(Metric::ThrottleClockSetting), 0.5);
    const Stat* clock = limited_.metrics.find(Metric::SmClock);
    if (!below(clock_share(limited_, gpu), kNoticeablyLow) ||
        (!flagged && (clock->min != clock->max || gpu.is_snapshot())))
      return;
    Finding finding = finding_about(limited_, FindingId::ClocksLimited, Severity::Warning,
                                    flagged ? Confidence::High : Confidence::Medium);
    finding.facts = {{Fact::IsFlagged, flagged}};
    add_clock_loss(finding, limited_, gpu);
    findings.push_back(std::move(finding));
  }

 private:
  GpuWindow limited_;
};

}  // namespace

template <>
Detectors detectors_of<FindingId::ClocksLimited>() {
  return {.of_each_gpu = {make<ClocksLimitedDetector>}};
}

}  // namespace gpuwhy::diagnose
