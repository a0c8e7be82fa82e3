#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

// amdgpu's gpu_metrics file: one binary table from the firmware, in many versions.
namespace gpuwhy::collect::amd {

enum class Field : uint8_t {
  EdgeCelsius,
  HotspotCelsius,
  MemoryCelsius,
  Watts,
  Joules,
  BusyPercent,
  MemoryBusyPercent,
  ClockMhz,  // the mean over the dies
  MemoryClockMhz,
  FanRpm,
  LinkLanes,
  LinkTenthsOfGts,
  LinkReplays,
  // Running totals. The sums add a percentage in each period, and the others count periods.
  Periods,
  BusySum,
  MemoryBusySum,
  ProchotPeriods,
  PowerPeriods,
  SlowPowerPeriods,
  FastPowerPeriods,
  CoreHeatPeriods,
  RegulatorHeatPeriods,
  MemoryHeatPeriods,
  SocHeatPeriods,
  Count
};

// A field that the version lacks, or that the firmware did not fill, is absent.
struct GpuMetrics {
  int format = 0;
  int content = 0;
  std::array<std::optional<double>, static_cast<size_t>(Field::Count)> values;
  std::optional<uint64_t> throttle_bits;  // those that mean the same on every chip

  std::optional<double> operator[](Field field) const { return values[static_cast<size_t>(field)]; }
  bool is_of_an_apu() const { return format >= 2; }
};

// Of a running total. Nothing if it fell, as it does when it wraps or the GPU is reset.
std::optional<double> growth(const GpuMetrics& table, const GpuMetrics& before, Field field);

// Fails on a version that is not known exactly, since fields move between versions, and on a damaged table.
Result<GpuMetrics> decode_gpu_metrics(std::string_view bytes);

}  // namespace gpuwhy::collect::amd
