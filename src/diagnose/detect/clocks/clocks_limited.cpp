#include "diagnose/detect/clocks/clocks.h"
#include "diagnose/detect/common_facts.h"
#include "diagnose/detect/detector.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kLimitedShare = 0.25;  // of the run,
constexpr double kLongLimit = 600;      // or this many seconds
constexpr double kShortestLow = 4;      // seconds; a GPU takes a moment to raise its clock

// Shares of the clock that a well GPU holds.
constexpr double kLowSetting = 0.9;  // a setting just under it costs little
constexpr double kLockedClock = 0.8;
constexpr double kFarBelow = 0.5;  // for a clock that moves: heat and power caps with no readings seldom take more

bool is_held_by_a_setting(const GpuWindow& window) {
  if (at_least(window.mean(Metric::ThrottleClockSetting), 0.5)) return true;
  if (!window.metrics.has(Metric::ApplicationClock)) return false;
  // A GPU that may boost runs above its application clock.
  const auto of_setting = ratio(window.metrics.last(Metric::SmClock), window.metrics.last(Metric::ApplicationClock));
  return at_least(of_setting, 0.99) && below(of_setting, 1.01);
}

bool has_another_reason(const GpuWindow& window) {
  const bool is_near_limit =
      at_least(ratio(window.mean(Metric::Power), power_limit(window)), threshold::kNearPowerLimit);
  return is_flagged_for_heat(window) || share_flagged_for_power(window) > 0 ||
         larger(window.metrics.max(Metric::ThrottleHardware), window.metrics.max(Metric::ThrottleSyncBoost)) > 0.0 ||
         (is_near_limit && !has_impossible_power(window));
}

// A cap moves the clock to keep the power level, and a small board at its usual limit can lose half of it.
bool may_be_at_an_unknown_limit(const GpuWindow& episode, const GpuRun& gpu) {
  return !power_limit(episode) &&
         at_least(ratio(episode.mean(Metric::Power), gpu.whole.metrics.max(Metric::Power)), threshold::kNearPowerLimit);
}

// The clock at which a GPU spends most of its time, if there is one, in constant memory (a majority vote).
class UsualValue {
 public:
  void add(double value, double seconds) {
    if (lead_ <= 0 && value != value_) {
      value_ = value;
      lead_ = seconds_ = 0;
    }
    lead_ += value == value_ ? seconds : -seconds;
    seconds_ += value == value_ ? seconds : 0;
  }

  double value() const { return value_; }
  double seconds() const { return seconds_; }  // at least

 private:
  double value_ = 0;
  double lead_ = 0;
  double seconds_ = 0;
};

std::vector<std::string> contradicted_flags(const GpuWindow& window) {
  std::vector<std::string> names;
  if (at_least(window.mean(Metric::ThrottleThermal), 0.5)) names.emplace_back("thermal");
  if (at_least(window.mean(Metric::ThrottlePowerCap), 0.5)) names.emplace_back("power");
  return names;
}

// Locked clocks (nvidia-smi -lgc), a battery and a stuck power state may raise no flag, or a false one. What shows is a
// low clock under load with nothing to account for it.
class ClocksLimitedDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& /*all*/) override {
    const Stat* clock = window.metrics.find(Metric::SmClock);
    if (!window.work_pattern.worked || clock == nullptr) return;
    highest_ = std::max(highest_, clock->max);
    if (is_held_by_a_setting(window)) {
      set_.merge(window);
      setting_.add(clock->max, window.seconds);
    }
    // Under less load, a GPU lowers its clock by itself.
    if (!at_least(window.mean(Metric::Utilization), threshold::kFullyBusy)) return;
    if (const Stat* maximum = window.metrics.find(Metric::SmClockMax);
        maximum != nullptr && clock->min >= kLockedClock * maximum->max)
      return;
    const auto share = share_of_full_clock(window, highest_);
    if (!below(share, kLockedClock) || has_another_reason(window)) return;
    low_.merge(window);
    lock_.add(clock->min == clock->max ? clock->min : -clock->sum, window.seconds);
    if (below(share, kFarBelow)) far_below_.merge(window);
  }

  void report(const GpuRun& gpu, const Run& /*run*/, Findings& findings) const override {
    const double enough = std::min(kLimitedShare * gpu.active_seconds(), kLongLimit);
    const auto add = [&](const GpuWindow& episode, Confidence confidence, std::optional<double> fixed_clock) {
      Finding& finding =
          findings.emplace_back(finding_about(episode, FindingId::ClocksLimited, Severity::Warning, confidence));
      finding.facts = {{Fact::IsFlagged, &episode == &set_}, {Fact::IsClockFixed, fixed_clock.has_value()}};
      if (&episode != &set_)
        finding.facts.set({{Fact::FalseFlags, contradicted_flags(episode)},
                           {Fact::Temperature, episode.metrics.max(Metric::Temperature)}});
      add_power_facts(finding.facts, episode);
      add_clock_loss(finding, episode, gpu, true, fixed_clock);
    };
    const double lasting = std::max(enough, kShortestLow);
    if (!set_.empty() && set_.seconds >= enough && below(clock_share(setting_.value(), gpu), kLowSetting)) {
      add(set_, Confidence::High, setting_.value());
    } else if (lock_.seconds() >= std::max(lasting, low_.seconds / 2) && low_.ticks >= 3 && lock_.value() > 0) {
      add(low_, Confidence::Medium, lock_.value());
    } else if (far_below_.seconds >= lasting && far_below_.ticks >= 3 && !may_be_at_an_unknown_limit(far_below_, gpu)) {
      add(far_below_, Confidence::Medium, std::nullopt);
    }
  }

 private:
  GpuWindow set_;  // the windows in which a setting held the clock
  UsualValue setting_;
  GpuWindow low_;
  UsualValue lock_;  // a window whose clock moves has a negative value, which matches no other
  GpuWindow far_below_;
  double highest_ = 0;
};

}  // namespace

template <>
Detectors detectors_of<FindingId::ClocksLimited>() {
  return {.of_each_gpu = {make<ClocksLimitedDetector>}};
}

}  // namespace gpuwhy::diagnose
