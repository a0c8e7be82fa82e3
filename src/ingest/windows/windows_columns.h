#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/metric.h"

namespace gpuwhy::ingest {

// What the path of one of Windows's GPU counters says, such as
// \\PC\GPU Engine(pid_42_luid_0x00000000_0x0001E147_phys_0_eng_3_engtype_Compute_0)\Utilization Percentage
struct WindowsCounter {
  std::string host;
  std::string adapter;  // "0x00000000_0x0001e147_phys_0"
  std::string engine;   // "3_engtype_compute_0"; empty for a memory counter
  std::optional<int> pid;
  std::optional<Metric> metric;  // none for an engine of a kind that has no metric of its own
};

// Nothing for any other counter.
std::optional<WindowsCounter> parse_windows_counter(std::string_view path);

}  // namespace gpuwhy::ingest
