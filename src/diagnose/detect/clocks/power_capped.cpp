#include "diagnose/detect/clocks/clocks.h"
#include "diagnose/detect/detectors.h"
#include "diagnose/phrases.h"
#include "diagnose/thresholds.h"
#include "diagnose/vendor_advice.h"
#include "model/gpu_models.h"

namespace gpuwhy::diagnose {
namespace {

using namespace threshold;

class PowerCappedDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& /*all*/) override {
    if (below(window.mean(Metric::Utilization), kActivity)) return;
    const auto flagged = throttled_share(window, Metric::ThrottlePowerCap, Metric::PowerThrottled);
    const auto draw = ratio(window.mean(Metric::Power), window.mean(Metric::PowerLimit));
    // Some drivers raise the flag at a fraction of the limit, where it explains nothing.
    const double share = flagged ? (below(draw, 0.5) ? 0 : *flagged) : at_least(draw, kAtPowerLimit) ? 1 : 0;
    working_seconds_ += window.seconds;
    // From the second busy window on: power takes a moment to rise.
    const bool busy = at_least(window.mean(Metric::Utilization), kPinned - 0.03);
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
    if (working_seconds_ > 0) {
      finding.evidence.push_back(sprint("It is at its limit{} for {} of its working time.",
                                        limit ? sprint(" of {:.0f} W", *limit) : "",
                                        percent(seconds_ / working_seconds_)));
    } else if (capped_.metrics.has(Metric::Power)) {
      finding.evidence.push_back(sprint("It draws {}.", power_phrase(capped_)));
    }
    add_clock_loss(finding, capped_, gpu, lowered);
    if (lowered) {
      finding.cause = Cause::LoweredLimit;
      finding.summary =
          sprint("Power is capped at {:.0f} W, below this GPU's default of {:.0f} W.", *limit, *default_limit);
      finding.advice = {"If the cap is not deliberate, an administrator can lift it: " +
                        command_to_set_power_limit(gpu.gpu(), *default_limit)};
    } else {
      finding.summary = is_integrated(gpu.gpu())
                            ? "The processor is at its power limit, which the GPU shares with the CPU."
                            : "Working flat out at its power limit, which is normal under full load.";
      if (!default_limit)
        finding.evidence.emplace_back("These readings do not show whether that limit is the default one.");
    }
    findings.push_back(std::move(finding));
  }

 private:
  // With no limit and no reasons to go by: a regulator holds the power flat, and moves the clock to do it.
  void report_from_its_shape(const GpuRun& gpu, Findings& findings) const {
    const Stat* power = unlabelled_.metrics.find(Metric::Power);
    const Stat* clock = unlabelled_.metrics.find(Metric::SmClock);
    if (power == nullptr || clock == nullptr || is_integrated(gpu.gpu()) ||
        unlabelled_.seconds < std::max(kFlatPowerSeconds, kDominantShare * working_seconds_))
      return;
    const bool may_be_heat = at_least(unlabelled_.metrics.max(Metric::Temperature), kHotCore - kLittleHeadroom);
    if (power->deviation() > kFlatPower * power->mean() || clock->min == clock->max ||
        !below(clock_share(unlabelled_, gpu), kSaggingClock) || may_be_heat)
      return;
    Finding finding = finding_about(unlabelled_, FindingId::PowerCapped, Severity::Info, Confidence::Medium);
    finding.summary =
        sprint("Probably power-capped: the power is flat at {:.0f} W while the clock sags.", power->mean());
    add_clock_loss(finding, unlabelled_, gpu, false);
    finding.evidence.emplace_back(
        "Healthy matrix work looks the same at the default limit, and work that waits for memory loses far less speed "
        "than clock.");
    finding.advice = {"See whether the limit was lowered: " + command_to_see_power_limits(gpu.gpu())};
    findings.push_back(std::move(finding));
  }

  GpuWindow unlabelled_;
  bool was_busy_ = false;
  GpuWindow capped_;
  double seconds_ = 0;
  double working_seconds_ = 0;
};

}  // namespace

std::unique_ptr<Detector> make_power_capped_detector() { return std::make_unique<PowerCappedDetector>(); }

}  // namespace gpuwhy::diagnose
