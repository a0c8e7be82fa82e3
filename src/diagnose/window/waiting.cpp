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
  const auto share = share_of_full_power(window);
  return share ? *share < highest_share_of_a_spin(window) : watts < threshold::kMoreThanAnySpin;
}

bool could_be_a_spin(const GpuWindow& window, const SeenBefore& seen) {
  if (!is_pinned_and_still(window) || !is_exactly_pinned(window) || has_activity_counters(window) ||
      window.state() == State::CodecBound || window.state() == State::Unknown)
    return false;
  const auto watts = window.mean(Metric::Power);
  return (watts ? *watts > 0 && draws_no_more_than_a_spin(window, *watts) : window.metrics.has(Metric::MemoryBusy)) &&
         !is_integrated(*window.gpu) && !is_seen_to_be_slowed(window, seen);
}

}  // namespace

void WaitingSigns::observe(GpuWindow& window, const SeenBefore& seen) {
  const bool could_be = !window.summarized && could_be_a_spin(window, seen);
  const bool has_fallen = could_be && below(ratio(window.mean(Metric::Power), seen.working_watts), kFallen);
  window.may_be_waiting = has_fallen || window.state() == State::Spinning;
  could_spin_ = could_be && !may_be_slowed_by_heat(window);
  has_lost_its_traffic_ = (has_fallen || !window.metrics.has(Metric::Power)) &&
                          window.metrics.has(Metric::MemoryBusy) && at_least(seen.working_memory_busy, kWorkingTraffic);
  fell_at_ = has_fallen ? std::optional(fell_at_.value_or(window.start)) : std::nullopt;
}

bool WaitingSigns::waits_for(const GpuWindow& peer, const GpuWindow& window) const {
  const State state = peer.state();
  if ((state != State::Spinning && state != State::Held) || peer.job() != window.job()) return false;
  if (window.job().empty() && !hold_alike(window, peer)) return false;
  if (state == State::Spinning) return fell_at_.has_value();
  // The readings may have begun with the hang.
  if (!peer.last_work) return !fell_at_ && window.metrics.has(Metric::MemoryBusy) && window.metrics.has(Metric::Power);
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

void SuspectSpells::add(const GpuWindow& window) {
  if (!window.may_be_waiting) {
    open_ = {};
    counted_of_open_ = 0;
    return;
  }
  open_.end = window.end;
  open_.seconds += window.seconds;
  if (window.state() == State::Spinning) open_.spun_seconds += window.seconds;
  const auto watts = window.mean(Metric::Power);
  if (open_.windows++ > 0 && watts) open_.watts.merge(Stat::of(*watts, window.seconds));
  const bool is_level = open_.watts.count > 0 && open_.windows >= threshold::kFewestReadings &&
                        open_.watts.deviation() <= kLevel * open_.watts.mean();
  if ((is_level ? open_.seconds : open_.spun_seconds) < threshold::kStopped) return;
  seconds_ += open_.seconds - std::exchange(counted_of_open_, open_.seconds);
  latest_ = open_;
  if (open_.seconds > longest_.seconds) longest_ = open_;
}

std::optional<SuspectSpell> SuspectSpells::worth_telling(double work_seconds, Time work_end) const {
  if (seconds_ == 0) return std::nullopt;
  // The last window of a job that is killed is only partly a spin.
  const double slack = std::max(threshold::kRanksInStep, 2 * latest_.seconds / latest_.windows);
  if (work_end - latest_.end <= from_seconds(slack)) {
    SuspectSpell last = latest_;
    last.ends_the_work = true;
    return last;
  }
  const bool is_much =
      seconds_ >= threshold::kLossWorthTelling * work_seconds || longest_.seconds >= threshold::kLongLoss;
  return is_much ? std::optional(longest_) : std::nullopt;
}

}  // namespace gpuwhy::diagnose
