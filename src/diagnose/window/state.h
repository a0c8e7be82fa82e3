#pragma once

#include <optional>

#include "model/window.h"

namespace gpuwhy::diagnose {

// `highest_watts` is the most that this GPU has drawn so far, which shows what work looks like on it.
State classify(const GpuWindow& window, std::optional<double> highest_watts = std::nullopt);

inline bool has_activity_counters(const GpuWindow& window) { return window.coverage().has(Evidence::Counters); }

// The limit in force, else the product's rated power.
std::optional<double> power_limit(const GpuWindow& window);

// Bytes a second in the busier direction, and the link's raw rate.
std::optional<double> pcie_rate(const GpuWindow& window);
std::optional<double> nvlink_rate(const GpuWindow& window);
std::optional<double> pcie_capacity(const GpuWindow& window);

// The least that was free.
std::optional<double> free_memory(const GpuWindow& window);

}  // namespace gpuwhy::diagnose
