#include "model/hardware/dead_counters.h"

#include <algorithm>
#include <array>

namespace gpuwhy::inline model {

void leave_out_dead_counters(Observation& gpu, double earlier_utilization) {
  constexpr double kBusy = 0.9;
  constexpr std::array kCounters{Metric::SmActive,   Metric::SmOccupancy, Metric::TensorActive, Metric::DramActive,
                                 Metric::Fp16Active, Metric::Fp32Active,  Metric::Fp64Active};
  const auto is_counter = [&](const Reading& reading) {
    return reading.present() && std::ranges::find(kCounters, reading.metric) != kCounters.end();
  };
  const auto is_alive = [&](const Reading& reading) { return is_counter(reading) && reading.value > 0; };
  if (gpu.value(Metric::SmActive) != 0.0 || gpu.value(Metric::Utilization).value_or(earlier_utilization) < kBusy ||
      std::ranges::any_of(gpu.readings, is_alive))
    return;
  for (Reading& reading : gpu.readings) {
    if (is_counter(reading)) reading = {reading.metric, Absence::Failed, reading.time};
  }
}

void leave_out_multiplexed_counters(Observation& gpu, double engine_activity) {
  constexpr double kOneSmWouldShow = 0.2;  // in three decimals, on a GPU with 200 SMs
  constexpr std::array kOfTheSms{Metric::SmActive,   Metric::SmOccupancy, Metric::TensorActive,
                                 Metric::Fp16Active, Metric::Fp32Active,  Metric::Fp64Active};
  if (engine_activity < kOneSmWouldShow || gpu.value(Metric::SmActive) != 0.0) return;
  for (Reading& reading : gpu.readings) {
    if (reading.present() && reading.value == 0 && std::ranges::count(kOfTheSms, reading.metric) > 0)
      reading = {reading.metric, Absence::Failed, reading.time};
  }
}

}  // namespace gpuwhy::inline model
