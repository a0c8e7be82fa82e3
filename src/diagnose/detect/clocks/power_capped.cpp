#include "diagnose/detect/clocks/clocks.h"
#include "diagnose/detect/common_facts.h"
#include "diagnose/detect/detector.h"
#include "diagnose/thresholds.h"
#include "model/gpu_models.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kSteadyLoad = 0.95;     // utilization; gaps would move the power
constexpr double kFlatPowerShare = 0.5;  // of the working time
constexpr double kMayBeHeat = 80;        // °C; from here on, heat may be what makes the clock sag
constexpr double kAtPowerLimit = 0.97;
constexpr double kPowerCappedShare = 0.25;  // of the busy time
constexpr double kLimitLowered = 0.98;      // of the default
constexpr double kFlatPower = 0.015;        // deviation over mean; a real capped log has 0.1% and its uncapped twin 2%
constexpr double kFlatPowerSeconds = 20;
constexpr double kSaggingClock = 0.92;  // of the highest seen

class PowerCappedDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& /*all*/) override {
    if (below(window.mean(Metric::Utilization), threshold::kActivity)) return;
    const auto flagged = throttled_share(window, Metric::ThrottlePowerCap, Metric::PowerThrottled);
    const auto draw = ratio(window.mean(Metric::Power), window.mean(Metric::PowerLimit));
    // Some drivers raise the flag at a fraction of the limit, where it explains nothing.
    const double share = flagged ? (below(draw, 0.5) ? 0 : *flagged) : at_least(draw, kAtPowerLimit) ? 1 : 0;
    working_seconds_ += window.seconds;
    // From the second busy window on: power takes a moment to rise.
    const bool busy = at_least(window.mean(Metric::Utilization), kSteadyLoad);
    if (std::exchange(was_busy_, busy) && busy && !flagged && !draw) unlabelled_.merge(window);
    if (share == 0) return;
    capped_.merge(window);
    seconds_ += share * window.seconds;
  }

  void report(const GpuRun& gpu, const Run& /*run*/, Findings& findings) const override {
    report_from_its_shape(gpu, findings);
    if (capped_.empty() || seconds_ < kPowerCappedShare * working_seconds_) return;
    const auto limit = capped_.mean(Metric::PowerLimit);
    const auto default_limit = capped_.mean(Metric::PowerDefaultLimit);
    const bool lowered = below(ratio(limit, default_limit), kLimitLowered);
    const bool flagged = throttled_share(capped_, Metric::ThrottlePowerCap, Metric::PowerThrottled).has_value();
    Finding finding = finding_about(capped_, FindingId::PowerCapped, lowered ? Severity::Warning : Severity::Info,
                                    flagged && !gpu.is_snapshot() ? Confidence::High : Confidence::Medium);
    if (lowered) finding.cause = Cause::LoweredLimit;
    add_power_facts(finding.facts, capped_);
    finding.facts.set({{Fact::DefaultPowerLimit, default_limit}, {Fact::TimeShare, ratio(seconds_, working_seconds_)}});
    add_clock_loss(finding, capped_, gpu, lowered);
    findings.push_back(std::move(finding));
  }

 private:
  // With no limit and no reasons to go by: a regulator holds the power flat, and moves the clock to do it.
  void report_from_its_shape(const GpuRun& gpu, Findings& findings) const {
    const Stat* power = unlabelled_.metrics.find(Metric::Power);
    const Stat* clock = unlabelled_.metrics.find(Metric::SmClock);
    if (power == nullptr || clock == nullptr || is_integrated(gpu.gpu()) ||
        unlabelled_.seconds < std::max(kFlatPowerSeconds, kFlatPowerShare * working_seconds_))
      return;
    const bool may_be_heat = at_least(unlabelled_.metrics.max(Metric::Temperature), kMayBeHeat);
    if (power->deviation() > kFlatPower * power->mean() || clock->min == clock->max ||
        !below(clock_share(unlabelled_, gpu), kSaggingClock) || may_be_heat)
      return;
    Finding finding = finding_about(unlabelled_, FindingId::PowerCapped, Severity::Info, Confidence::Medium);
    finding.facts = {{Fact::IsInferred, true}, {Fact::Power, power->mean()}};
    add_clock_loss(finding, unlabelled_, gpu, false);
    findings.push_back(std::move(finding));
  }

  GpuWindow unlabelled_;
  bool was_busy_ = false;
  GpuWindow capped_;
  double seconds_ = 0;
  double working_seconds_ = 0;
};

}  // namespace

template <>
Detectors detectors_of<FindingId::PowerCapped>() {
  return {.of_each_gpu = {make<PowerCappedDetector>}};
}

}  // namespace gpuwhy::diagnose
