#pragma once

#include <optional>

#include "diagnose/window/gpu_past.h"
#include "diagnose/window/limits.h"
#include "model/window.h"

namespace gpuwhy::diagnose {

State classify(const GpuWindow& window, const SeenBefore& seen = {});

inline bool has_activity_counters(const GpuWindow& window) { return window.coverage().has(Evidence::Counters); }

// Busy throughout, with no traffic to be seen in its memory or on its links.
bool is_pinned_and_still(const GpuWindow& window);

// By a flag or a low clock.
bool is_seen_to_be_slowed(const GpuWindow& window, const SeenBefore& seen);

// It is hot, and there is no clock reading to tell.
bool may_be_slowed_by_heat(const GpuWindow& window);

// The tensor pipe's activity, or a floating-point pipe's.
std::optional<double> busiest_pipe(const GpuWindow& window);

// The mean. A GPU that shares the host's memory has no such figure, and its processes' stands in.
std::optional<double> memory_in_use(const GpuWindow& window);

// Bytes a second in the busier direction, and the link's raw rate.
std::optional<double> pcie_rate(const GpuWindow& window);
std::optional<double> nvlink_rate(const GpuWindow& window);
std::optional<double> pcie_capacity(const GpuWindow& window);

// The least that was free.
std::optional<double> free_memory(const GpuWindow& window);

}  // namespace gpuwhy::diagnose
