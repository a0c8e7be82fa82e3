#pragma once

#include <optional>

#include "model/gpu_models.h"
#include "model/window.h"

namespace gpuwhy::diagnose {

// What a GPU's power and clock are held against.

// These four are inline because several rules ask them of every window.

// The limit in force, else the product's rated power.
inline std::optional<double> power_limit(const GpuWindow& window) {
  if (const Stat* limit = window.metrics.find(Metric::PowerLimit); limit != nullptr && limit->max > 0)
    return limit->mean();
  return window.gpu ? rated_watts(window.gpu->name) : std::nullopt;
}

// The watts that the GPU can draw when nobody has lowered its limit, or 0 if that is not known.
inline double full_power(const GpuWindow& window) {
  return std::max(power_limit(window).value_or(0), window.mean(Metric::PowerDefaultLimit).value_or(0));
}

inline std::optional<double> share_of_full_power(const GpuWindow& window) {
  return ratio(window.mean(Metric::Power), full_power(window));
}

// Far more than the GPU can draw, so the sensor is at fault.
inline bool has_impossible_power(const GpuWindow& window) {
  constexpr double kImpossible = 3;  // times the limit; a cap below the GPU's floor is exceeded by half at most
  const Stat* power = window.metrics.find(Metric::Power);
  const Stat* limit = window.metrics.find(Metric::PowerLimit);
  if (power == nullptr || (limit != nullptr && power->min < kImpossible * limit->min)) return false;
  return share_of_full_power(window).value_or(0) * power->min > kImpossible * power->mean();
}

enum class BoardSize : uint8_t { Unknown, Small, Middling, Large };

// By its full power. A desktop card is never large: it keeps its clocks and its memory at full speed while it waits.
BoardSize board_size(const GpuWindow& window);

// The most of its full power that a kernel which only waits may draw.
double highest_share_of_a_spin(const GpuWindow& window);

// The temperatures rule out heat as a reason to slow down, whatever flag is set.
bool is_too_cool_to_throttle(const GpuWindow& window);

struct FullClock {
  enum class Basis : uint8_t { Maximum, Rated, HighestSeen, Usual };

  double hertz = 0;
  Basis basis{};
  double reached = 0;  // hertz that a well GPU of this kind holds under load
};

// From the best that is known. `highest_seen` may be from outside the window. Nothing if the window has no clock.
std::optional<FullClock> full_clock(const GpuWindow& window, std::optional<double> highest_seen = std::nullopt);

// The mean clock over what a well GPU holds.
std::optional<double> share_of_full_clock(const GpuWindow& window, std::optional<double> highest_seen = std::nullopt);

}  // namespace gpuwhy::diagnose
