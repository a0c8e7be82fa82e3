#include "diagnose/detect/clocks/clocks.h"

#include "diagnose/window/limits.h"

namespace gpuwhy::diagnose {

bool is_flagged_for_heat(const GpuWindow& window) {
  return throttled_share(window, Metric::ThrottleThermal, Metric::ThermalThrottled) > 0.0 &&
         !is_too_cool_to_throttle(window);
}

double share_flagged_for_power(const GpuWindow& window) {
  constexpr double kLeastDraw = 0.5;  // of the limit; some drivers raise the flag at a fraction of it
  const double share = throttled_share(window, Metric::ThrottlePowerCap, Metric::PowerThrottled).value_or(0);
  const bool is_contradicted =
      share > 0 && (below(ratio(window.mean(Metric::Power), window.mean(Metric::PowerLimit)), kLeastDraw) ||
                    has_impossible_power(window));
  return is_contradicted ? 0 : share;
}

std::optional<double> clock_share(std::optional<double> hertz, const GpuRun& gpu) {
  const auto full = full_clock(gpu.whole);
  return full ? ratio(hertz, full->reached) : std::nullopt;
}

void add_clock_loss(Finding& finding, const GpuWindow& episode, const GpuRun& gpu, bool costs,
                    std::optional<double> hertz) {
  constexpr std::array kFactOfBasis{Fact::MaxClock, Fact::RatedClock, Fact::HighestClock, Fact::UsualClock};
  const auto full = full_clock(gpu.whole);
  if (!hertz) hertz = episode.mean(Metric::SmClock);
  const auto share = full ? ratio(hertz, full->hertz) : std::nullopt;
  if (!full || !share || *share >= 0.995) return;
  finding.facts.set({{Fact::Clock, hertz},
                     {kFactOfBasis[static_cast<size_t>(full->basis)], full->hertz},
                     {Fact::ClockLoss, 1 - *share}});
  if (!costs) return;
  // Against what a well GPU holds, which on a desktop card is well under its maximum.
  finding.seconds_lost =
      episode.metrics.sum(Metric::Utilization).value_or(0) * std::max(0.0, 1 - ratio(hertz, full->reached).value_or(1));
  const double remaining = gpu.active_seconds() - finding.seconds_lost;
  if (finding.seconds_lost > 0 && remaining > 0) finding.speedup = gpu.active_seconds() / remaining;
}

void add_time_facts(Facts& facts, double seconds, const GpuRun& gpu) {
  if (gpu.is_snapshot() || gpu.active_seconds() <= 0) return;
  facts.set({{Fact::Seconds, seconds}, {Fact::TimeShare, std::min(seconds / gpu.active_seconds(), 1.0)}});
}

}  // namespace gpuwhy::diagnose
