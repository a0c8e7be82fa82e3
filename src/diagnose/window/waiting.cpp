#include "diagnose/window/waiting.h"

#include "diagnose/thresholds.h"
#include "diagnose/window/peers.h"
#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kFallen = 0.75;          // of the power at work
constexpr double kSameSpin = 1.15;        // times the power at which it was last seen to spin
constexpr double kWorkingTraffic = 0.15;  // memory-busy
constexpr double kLevel = 0.10;           // standard deviation over mean

bool draws_no_more_than_a_spin(const GpuWindow& window, double watts) {
  constexpr double kMidSizedBoard = 350;  // watts
  const auto share = share_of_full_power(window);
  if (!share) return watts < threshold::kMoreThanAnySpin;
  const double full = watts / *share;
  if (full <= threshold::kSmallBoard) return *share < 0.70;
  return *share < (full <= kMidSizedBoard || is_desktop_or_laptop_product(window.gpu->name) ? 0.55 : 0.45);
}

bool could_be_a_spin(const GpuWindow& window, const SeenBefore& seen) {
  const double watts = window.mean(Metric::Power).value_or(0);
  return watts > 0 && is_pinned_and_still(window) && is_exactly_pinned(window) && !has_activity_counters(window) &&
         window.state() != State::CodecBound && window.state() != State::Unknown &&
         draws_no_more_than_a_spin(window, watts) && !is_integrated(*window.gpu) && !is_seen_to_be_slowed(window, seen);
}

}  // namespace

void WaitingSigns::observe(GpuWindow& window, const SeenBefore& seen) {
  const bool could_be = !window.summarized && could_be_a_spin(window, seen);
  const bool has_fallen = could_be && below(ratio(window.mean(Metric::Power), seen.working_watts), kFallen);
  window.may_be_waiting = has_fallen || window.state() == State::Spinning;
  could_spin_ = could_be && !may_be_slowed_by_heat(window);
  has_lost_its_traffic_ =
      has_fallen && window.metrics.has(Metric::MemoryBusy) && at_least(seen.working_memory_busy, kWorkingTraffic);
  fell_at_ = has_fallen ? std::optional(fell_at_.value_or(window.start)) : std::nullopt;
}

bool WaitingSigns::waits_for(const GpuWindow& peer, const GpuWindow& window) const {
  const State state = peer.state();
  if ((state != State::Spinning && state != State::Held) || peer.job() != window.job()) return false;
  if (window.job().empty() && !hold_alike(window, peer)) return false;
  if (state == State::Spinning) return fell_at_.has_value();
  // The readings may have begun with the hang.
  if (!peer.last_work) return !fell_at_ && window.metrics.has(Metric::MemoryBusy);
  return fell_at_ && std::chrono::abs(*peer.last_work - *fell_at_) <= from_seconds(threshold::kRanksInStep);
}

bool WaitingSigns::show_a_spin(const GpuWindow& window, const Window& all) {
  const auto is_waited_for = [&](size_t position) { return waits_for(all.gpus[position], window); };
  if (window.state() == State::Spinning ||
      (could_spin_ &&
       (has_lost_its_traffic_ || std::ranges::any_of(all.positions_on(window.gpu->host), is_waited_for)))) {
    spin_watts_ = window.mean(Metric::Power);
    return true;
  }
  // Power that wavers about a threshold would cut one hang into many short spells.
  if (!could_spin_ || !below(ratio(window.mean(Metric::Power), spin_watts_), kSameSpin)) spin_watts_.reset();
  return spin_watts_.has_value();
}

void LowPowerSpells::add(const GpuWindow& window) {
  const Stat* power = window.may_be_waiting ? window.metrics.find(Metric::Power) : nullptr;
  if (power == nullptr) {
    open_ = {};
    return;
  }
  open_.end = window.end;
  open_.watts.merge(Stat::of(power->mean(), window.seconds));
  if (open_.seconds() < threshold::kStopped || open_.watts.count < threshold::kFewestReadings ||
      open_.watts.deviation() > kLevel * open_.watts.mean())
    return;
  latest_ = open_;
  if (open_.seconds() > longest_.seconds()) longest_ = open_;
}

std::optional<LowPowerSpell> LowPowerSpells::worth_telling(double work_seconds, Time work_end) const {
  if (longest_.seconds() == 0) return std::nullopt;
  if (longest_.seconds() >= std::min(threshold::kLossWorthTelling * work_seconds, threshold::kLongLoss))
    return longest_;
  return work_end - latest_.end <= from_seconds(threshold::kRanksInStep) ? std::optional(latest_) : std::nullopt;
}

}  // namespace gpuwhy::diagnose
