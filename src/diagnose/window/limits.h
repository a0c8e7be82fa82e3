#pragma once

#include <optional>

#include "model/window.h"

namespace gpuwhy::diagnose {

// What a GPU's power and clock are held against.

// The limit in force, else the product's rated power.
std::optional<double> power_limit(const GpuWindow& window);

// The mean power over what the GPU can draw when nobody has lowered its limit.
std::optional<double> share_of_full_power(const GpuWindow& window);

// Far more than the GPU can draw, so the sensor is at fault.
bool has_impossible_power(const GpuWindow& window);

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
