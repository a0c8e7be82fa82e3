#pragma once

#include <cstdint>

namespace gpuwhy::inline model {

// The kinds of readings that a source may have, and that a finding may need. They combine as bits.
enum class Evidence : uint16_t {
  None = 0,
  Utilization = 1 << 0,
  Memory = 1 << 1,  // how much is in use
  Power = 1 << 2,
  Clocks = 1 << 3,
  Counters = 1 << 4,    // SM, pipe and DRAM activity
  Processes = 1 << 5,   // those on the GPU
  Host = 1 << 6,        // the job's use of CPU and storage
  Machine = 1 << 7,     // the whole machine's, which is known even where the job's processes cannot be seen
  Throttling = 1 << 8,  // the reasons for a lowered clock
  Temperature = 1 << 9,
  Links = 1 << 10,    // PCIe's width, or NVLink's state
  Traffic = 1 << 11,  // over those links
  ServerMetrics = 1 << 12,
  Trace = 1 << 13,  // a profiler's timeline of the kernels
};

constexpr Evidence operator|(Evidence one, Evidence other) {
  return static_cast<Evidence>(static_cast<uint16_t>(one) | static_cast<uint16_t>(other));
}

constexpr bool has_all(Evidence present, Evidence wanted) { return (present | wanted) == present; }

constexpr Evidence without(Evidence all, Evidence some) {
  return static_cast<Evidence>(static_cast<uint16_t>(all) & ~static_cast<uint16_t>(some));
}

}  // namespace gpuwhy::inline model
