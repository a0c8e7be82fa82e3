#include "collect/nvidia/load_reader.h"

namespace gpuwhy::collect::nvml {
namespace {

constexpr double kPercent = 0.01;
constexpr double kMilli = 0.001;
// The energy counter moves in steps of up to 100 ms, so a shorter difference is mostly rounding.
constexpr Duration kShortestEnergySpan = 900ms;
// If the parent stops asking (Ctrl-Z), polling stops too.
constexpr size_t kMostPolledReadings = 1200;

}  // namespace

LoadReader::LoadReader(Time from)
    : utilization_(kUtilizationRing, Metric::Utilization, kPercent, from),
      memory_busy_(kMemoryBusyRing, Metric::MemoryBusy, kPercent, from),
      encoder_(kEncoderRing, Metric::Encoder, kPercent, from),
      decoder_(kDecoderRing, Metric::Decoder, kPercent, from),
      power_(kPowerRing, Metric::Power, kMilli, from) {}

void LoadReader::read(Handle& gpu, Observation& observation, const os::Clock& clock) {
  observation.readings.insert(observation.readings.end(), polled_.readings.begin(), polled_.readings.end());
  polled_.readings.clear();
  const bool utilization_current = utilization_.drain(gpu, observation, clock);
  polling_ = !memory_busy_.drain(gpu, observation, clock) || !utilization_current;
  if (polling_) poll_utilization(gpu, observation, clock.now());
  if (!encoder_.drain(gpu, observation, clock))
    encoder_.substitute(observation, gpu.engine_load(gpu.api.encoder), clock.now());
  if (!decoder_.drain(gpu, observation, clock))
    decoder_.substitute(observation, gpu.engine_load(gpu.api.decoder), clock.now());
  read_power(gpu, observation, clock);
}

bool LoadReader::poll(Handle& gpu, const os::Clock& clock) {
  if (!polling_ || polled_.readings.size() >= kMostPolledReadings) return false;
  poll_utilization(gpu, polled_, clock.now());
  return polling_;
}

void LoadReader::poll_utilization(Handle& gpu, Observation& observation, Time now) {
  Utilization rates{};
  const Return result = gpu.call(gpu.api.utilization, &rates);
  polling_ = result == kSuccess;
  const auto share = [&](uint32_t percent) {
    if (!polling_) return Measured(absent(absence_for(result)));
    return percent <= 100 ? Measured(percent * kPercent) : absent(Absence::Failed);
  };
  utilization_.substitute(observation, share(rates.gpu), now);
  memory_busy_.substitute(observation, share(rates.memory), now);
}

void LoadReader::read_power(Handle& gpu, Observation& observation, const os::Clock& clock) {
  const Measured joules = gpu.number<uint64_t>(kMilli, gpu.api.energy);
  const Time now = clock.now();
  add(observation, Metric::Energy, joules, now);
  const auto previous = std::exchange(last_energy_, joules ? std::optional(std::pair{now, *joules}) : std::nullopt);
  if (power_.drain(gpu, observation, clock)) return;
  const bool energy_tells =
      joules && previous && now - previous->first >= kShortestEnergySpan && *joules > previous->second;
  power_.substitute(observation,
                    energy_tells ? (*joules - previous->second) / to_seconds(now - previous->first)
                                 : gpu.number(kMilli, gpu.api.power),
                    now);
}

}  // namespace gpuwhy::collect::nvml
