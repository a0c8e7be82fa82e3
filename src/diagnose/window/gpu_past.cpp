#include "diagnose/window/gpu_past.h"

#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {
namespace {

// In 2,300 logs of healthy training, no pinned GPU cooled by more than 4 °C. One that hung cooled by 14.
constexpr double kCooled = 8;
constexpr double kWarmAgain = 3;        // °C under the peak
constexpr double kCoolingPeriod = 150;  // seconds; the room's own changes are slower than two of these
constexpr double kShortestPin = 20;     // seconds
constexpr unsigned kReadingsThatAverageOutAGlitch = 8;

}  // namespace

bool is_exactly_pinned(const GpuWindow& window) {
  return at_least(window.metrics.min(Metric::Utilization), threshold::kExactlyPinned) &&
         window.metrics.min(Metric::MemoryUsed) == window.metrics.max(Metric::MemoryUsed);
}

SeenBefore GpuPast::add(const GpuWindow& window) {
  if (!window.metrics.has(Metric::Power)) follow_cooling(window);
  const SeenBefore seen{larger(peaks_.watts, earlier_.watts), holding_watts_, larger(peaks_.clock, earlier_.clock),
                        memory_busy_, cooling_.cooled_from.has_value()};
  const bool is_free = below(window.metrics.min(Metric::MemoryUsed), threshold::kHeldBytes);
  memory_busy_ = is_free ? std::nullopt : larger(memory_busy_, window.mean(Metric::MemoryBusy));
  follow_power(window);
  if (window.work_pattern.worked) peaks_.clock = larger(peaks_.clock, window.mean(Metric::SmClock));
  return seen;
}

void GpuPast::follow_power(const GpuWindow& window) {
  const Stat* power = window.metrics.find(Metric::Power);
  if (power == nullptr) return;
  const double watts = power->mean();
  // Laptops give a single reading of several hundred watts now and then.
  const double previous = std::exchange(previous_watts_, watts).value_or(0);
  peaks_.watts =
      larger(peaks_.watts, power->count >= kReadingsThatAverageOutAGlitch ? watts : std::min(watts, previous));
  // From the second such window on: the power reading lags by up to a second.
  const bool holds = below(window.metrics.max(Metric::Utilization), threshold::kNoWork) &&
                     at_least(window.metrics.min(Metric::MemoryUsed), threshold::kHeldBytes);
  if (std::exchange(was_holding_, holds) && holds) holding_watts_ = std::min(watts, holding_watts_.value_or(watts));
}

void GpuPast::follow_cooling(const GpuWindow& window) {
  const auto celsius = window.mean(Metric::Temperature);
  if (!celsius) return;
  const double memory = window.metrics.last(Metric::MemoryUsed).value_or(0);
  if (memory != cooling_.memory || !window.work_pattern.worked) cooling_ = {.memory = memory};
  cooling_.period_seconds += window.seconds;
  if (cooling_.period_seconds > kCoolingPeriod) {
    cooling_.earlier_peak = std::exchange(cooling_.peak, 0);
    cooling_.period_seconds = 0;
  }
  cooling_.peak = std::max(cooling_.peak, *celsius);
  cooling_.pinned_seconds = is_exactly_pinned(window) ? cooling_.pinned_seconds + window.seconds : 0;
  const double peak = cooling_.cooled_from.value_or(std::max(cooling_.peak, cooling_.earlier_peak));
  const bool is_cool = peak - *celsius >= (cooling_.cooled_from ? kWarmAgain : kCooled);
  cooling_.cooled_from = is_cool && cooling_.pinned_seconds >= kShortestPin ? std::optional(peak) : std::nullopt;
}

}  // namespace gpuwhy::diagnose
