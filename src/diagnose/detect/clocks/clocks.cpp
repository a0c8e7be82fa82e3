#include "diagnose/detect/clocks/clocks.h"

namespace gpuwhy::diagnose {
namespace {

std::optional<double> highest_clock(const GpuRun& gpu) {
  return larger(gpu.whole.metrics.max(Metric::SmClockMax), gpu.whole.metrics.max(Metric::SmClock));
}

}  // namespace

std::optional<double> throttled_share(const GpuWindow& window, Metric flag, Metric counter) {
  const auto share = larger(window.mean(flag), window.mean(counter));
  return share ? std::optional(std::min(*share, 1.0)) : std::nullopt;
}

std::optional<double> clock_share(const GpuWindow& episode, const GpuRun& gpu) {
  return ratio(episode.mean(Metric::SmClock), highest_clock(gpu));
}

void add_clock_loss(Finding& finding, const GpuWindow& episode, const GpuRun& gpu, bool costs) {
  const auto share = clock_share(episode, gpu);
  if (!below(share, 0.995)) return;
  finding.facts.set(
      {{Fact::Clock, episode.mean(Metric::SmClock)},
       {gpu.whole.metrics.has(Metric::SmClockMax) ? Fact::MaxClock : Fact::HighestClock, highest_clock(gpu)},
       {Fact::ClockLoss, 1 - *share}});
  if (!costs) return;
  finding.seconds_lost = episode.metrics.sum(Metric::Utilization).value_or(0) * (1 - *share);
  const double remaining = gpu.active_seconds() - finding.seconds_lost;
  if (finding.seconds_lost > 0 && remaining > 0) finding.speedup = gpu.active_seconds() / remaining;
}

void add_time_facts(Facts& facts, double seconds, const GpuRun& gpu) {
  if (gpu.is_snapshot() || gpu.active_seconds() <= 0) return;
  facts.set({{Fact::Seconds, seconds}, {Fact::TimeShare, std::min(seconds / gpu.active_seconds(), 1.0)}});
}

}  // namespace gpuwhy::diagnose
