#include "collect/nvidia/ring.h"

#include <algorithm>

namespace gpuwhy::collect::nvml {
namespace {

// The slowest rings get a sample each second. A sample after a longer silence does not speak for the silence.
constexpr Duration kLongestSpan = 1500ms;
// The power ring runs at 50 Hz, which is finer than the sensor behind it. Its samples are averaged to this.
constexpr Duration kShortestSpan = 95ms;

}  // namespace

bool Ring::drain(Handle& gpu, Observation& observation, const os::Clock& clock) {
  if (unsupported_) return false;
  std::array<RingSample, 512> buffer;  // rings hold 72 to 120
  auto count = static_cast<uint32_t>(buffer.size());
  ValueType type = kUint32;
  const Return result = gpu.call(gpu.api.samples, type_, last_seen_, &type, &count, buffer.data());
  unsupported_ = result != kSuccess && absence_for(result) == Absence::Unsupported;
  if (result == kSuccess)
    add_samples(std::span(buffer).first(std::min<size_t>(count, buffer.size())), type, observation, clock);
  return newest_ && clock.now() - *newest_ < kLongestSpan;
}

void Ring::add_samples(std::span<RingSample> samples, ValueType type, Observation& observation,
                       const os::Clock& clock) {
  std::ranges::sort(samples, {}, &RingSample::timestamp);
  if (samples.empty() || samples.back().timestamp > static_cast<uint64_t>(kLongestDuration.count())) return;
  const Time now = clock.now();
  const Time latest{Duration{samples.back().timestamp}};
  // Timestamps are wall time on the drivers seen so far. If not, no sample is from the future, which bounds the offset.
  const bool is_wall_time = std::chrono::abs(latest - os::wall_time()) < 24h;
  offset_ = std::min(now - latest, is_wall_time ? now - os::wall_time() : offset_.value_or(Duration::max()));

  double weighted = 0;
  Duration pooled{};
  const auto flush = [&] {
    if (pooled > 0s) observation.add(metric_, weighted / to_seconds(pooled), covered_until_, pooled);
    has_readings_ = has_readings_ || pooled > 0s;
    weighted = 0;
    pooled = {};
  };
  for (const RingSample& sample : samples) {
    if (sample.timestamp <= last_seen_) continue;
    const Duration since_previous{sample.timestamp - std::exchange(last_seen_, sample.timestamp)};
    newest_ = Time{Duration{sample.timestamp}} + *offset_;
    if (*newest_ <= covered_until_) continue;
    if (since_previous > kLongestSpan) flush();
    const Duration span =
        std::min(since_previous > kLongestSpan ? kShortestSpan : since_previous, *newest_ - covered_until_);
    covered_until_ = *newest_;
    weighted += to_double(type, sample.value) * scale_ * to_seconds(span);
    pooled += span;
    if (pooled >= kShortestSpan) flush();
  }
  flush();
}

void Ring::substitute(Observation& observation, const Measured& measured, Time now) {
  const Duration uncovered = now - covered_until_;
  add(observation, metric_, measured, now, has_readings_ && uncovered <= 2 * kLongestSpan ? uncovered : Duration{});
  if (!measured) return;
  covered_until_ = now;
  has_readings_ = true;
}

}  // namespace gpuwhy::collect::nvml
