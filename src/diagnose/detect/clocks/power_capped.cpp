#include "base/text.h"
#include "diagnose/detect/clocks/clocks.h"
#include "diagnose/detect/common_facts.h"
#include "diagnose/detect/detector.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/limits.h"
#include "model/gpu_models.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kSteadyLoad = 0.95;     // utilization; gaps would move the power
constexpr double kFlatPowerShare = 0.5;  // of the working time
constexpr double kMayBeHeat = 80;        // °C; from here on, heat may be what makes the clock sag
constexpr double kFlatOut = 0.5;         // utilization
constexpr double kAtPowerLimit = 0.97;
constexpr double kPowerCappedShare = 0.25;  // of the busy time
constexpr double kLimitLowered = 0.98;      // of the default
constexpr double kFlatPower = 0.015;        // deviation over mean; a real capped log has 0.1% and its uncapped twin 2%
constexpr double kFlatPowerSeconds = 20;
constexpr double kSaggingClock = 0.92;  // of the highest seen

constexpr double kBelowRating = 0.75;    // makers set defaults down to 78% of the rating
constexpr double kLimitChanged = 0.80;   // of the highest limit; a laptop moves its own by less than that
constexpr double kUnderLimit = 0.80;     // of the limit; spikes alone set the flag from about here
constexpr double kClockHeldDown = 0.75;  // these two are of the clock that a well GPU holds
constexpr double kMostOfTheClock = 0.50;
constexpr double kSmallBoard = 75;  // watts; a T4 or an L4 is built to run at half its clock

// Why the cap is not the normal one of a GPU that works flat out. Empty if it is.
std::string_view sign_of_a_bad_cap(const GpuWindow& capped, const GpuRun& gpu) {
  const auto limit = capped.mean(Metric::PowerLimit);
  const auto rated = is_nvidia(gpu.gpu()) ? rated_watts(gpu.gpu().name) : std::nullopt;
  const auto default_limit = capped.mean(Metric::PowerDefaultLimit);
  const auto clock = clock_share(capped.mean(Metric::SmClock), gpu);
  const bool is_busy = at_least(capped.mean(Metric::Utilization), threshold::kFullyBusy);
  if (below(ratio(limit, default_limit), kLimitLowered)) return "below-default";
  if (below(ratio(limit, gpu.whole.metrics.max(Metric::PowerLimit)), kLimitChanged)) return "changed";
  if (!default_limit && below(ratio(limit, rated), kBelowRating)) return "below-rating";
  if (is_busy && below(clock, kClockHeldDown) &&
      below(ratio(capped.mean(Metric::Power), power_limit(capped)), kUnderLimit))
    return limit ? "under-limit" : "below-rating";
  return is_busy && below(clock, kMostOfTheClock) && !(rated && *rated <= kSmallBoard) && !is_integrated(gpu.gpu())
             ? "costs-clock"
             : "";
}

Finding describe(const GpuWindow& capped, const GpuRun& gpu, Confidence confidence) {
  const std::string_view sign = sign_of_a_bad_cap(capped, gpu);
  Finding finding =
      finding_about(capped, FindingId::PowerCapped, sign.empty() ? Severity::Info : Severity::Warning, confidence);
  if (is_one_of(sign, {"below-default", "changed", "below-rating"})) finding.cause = Cause::LoweredLimit;
  add_power_facts(finding.facts, capped);
  finding.facts.set(Fact::CapSign, sign);
  if (sign == "below-rating") finding.facts.set(Fact::RatedPower, rated_watts(gpu.gpu().name));
  if (const Stat* limit = gpu.whole.metrics.find(Metric::PowerLimit); limit != nullptr && limit->min != limit->max)
    finding.facts.set(Fact::PowerLimitRange, std::vector{limit->min, limit->max});
  add_clock_loss(finding, capped, gpu, !sign.empty());
  return finding;
}

class PowerCappedDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& /*all*/) override {
    if (below(window.mean(Metric::Utilization), threshold::kActivity)) return;
    const auto flagged = throttled_share(window, Metric::ThrottlePowerCap, Metric::PowerThrottled);
    const auto draw = ratio(window.mean(Metric::Power), window.mean(Metric::PowerLimit));
    const bool is_at_limit = at_least(draw, kAtPowerLimit) && !has_impossible_power(window);
    const double share = flagged ? share_flagged_for_power(window) : is_at_limit ? 1 : 0;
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
    const bool flagged = throttled_share(capped_, Metric::ThrottlePowerCap, Metric::PowerThrottled).has_value();
    Finding finding = describe(capped_, gpu, flagged && !gpu.is_snapshot() ? Confidence::High : Confidence::Medium);
    // A GPU that mostly waits is not working flat out, though its bursts touch the limit.
    if (finding.severity == Severity::Info && below(capped_.mean(Metric::Utilization), kFlatOut)) return;
    finding.facts.set({{Fact::DefaultPowerLimit, capped_.mean(Metric::PowerDefaultLimit)},
                       {Fact::TimeShare, ratio(seconds_, working_seconds_)}});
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
        !below(ratio(clock->mean(), full_clock(gpu.whole).value_or(FullClock{}).hertz), kSaggingClock) || may_be_heat)
      return;
    Finding finding = describe(unlabelled_, gpu, Confidence::Medium);
    finding.facts.set(Fact::IsInferred, true);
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
