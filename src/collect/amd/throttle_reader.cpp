#include "collect/amd/throttle_reader.h"

#include <algorithm>

#include "model/stats.h"

namespace gpuwhy::collect::amd {
namespace {

using namespace drm;

constexpr uint64_t bits(int first, int last) { return ((uint64_t{2} << (last - first)) - 1) << first; }

constexpr uint64_t kPowerBits = bits(0, 7) | bits(16, 23);  // limits of power and of current
constexpr uint64_t kChipHeatBits = bits(32, 37);
constexpr uint64_t kBoardHeatBits = bits(38, 45);  // regulators and coolant, whose temperatures are not read
constexpr uint64_t kProchotBits = bits(46, 47);

// RDNA 3 firmware sets the hotspot's bit on a cold, idle chip. So those bits count only near a limit.
constexpr double kNearLimit = 10;
constexpr double kHotWithNoKnownLimit = 85;

void read_flags(Observation& gpu, const GpuMetrics& table, uint64_t flags, const Measured& headroom, Time now) {
  const bool hot =
      headroom ? *headroom <= kNearLimit
               : at_least(larger(table[Field::EdgeCelsius], table[Field::HotspotCelsius]), kHotWithNoKnownLimit);
  const auto flag = [&](Metric metric, uint64_t mask) { gpu.add(metric, (flags & mask) != 0 ? 1.0 : 0.0, now); };
  flag(Metric::ThrottlePowerCap, kPowerBits);
  flag(Metric::ThrottleThermal, kBoardHeatBits | (hot ? kChipHeatBits : 0));
  flag(Metric::ThrottleHardware, kProchotBits);
}

// With no count of all periods, only whether it happened is known.
Measured throttled_share(const GpuMetrics& table, const GpuMetrics& before, std::initializer_list<Field> fields) {
  std::optional<double> most;
  for (const Field field : fields) most = larger(most, growth(table, before, field));
  if (!most) return absent(Absence::Stale);
  if (!table[Field::Periods]) return *most > 0 ? 1 : 0;
  // The counts are not updated together, so one can run a little ahead.
  const auto share = ratio(most, growth(table, before, Field::Periods));
  return share ? Measured(std::min(*share, 1.0)) : absent(Absence::Stale);
}

}  // namespace

void ThrottleReader::read(Observation& gpu, const GpuMetrics& table, const Measured& headroom, Time now) {
  if (table.throttle_bits) {
    read_flags(gpu, table, *table.throttle_bits, headroom, now);
  } else if (table[Field::PowerPeriods]) {
    read_residencies(gpu, table, now);
  } else {
    for (const Metric metric : {Metric::ThrottlePowerCap, Metric::ThrottleThermal, Metric::ThrottleHardware}) {
      gpu.add_absent(metric, Absence::Unsupported, now);
    }
  }
}

void ThrottleReader::read_residencies(Observation& gpu, const GpuMetrics& table, Time now) {
  using enum Field;
  const GpuMetrics before = before_.value_or(GpuMetrics{});
  const Duration span = before_ ? now - before_at_ : 0s;
  const Measured power = throttled_share(table, before, {PowerPeriods, SlowPowerPeriods, FastPowerPeriods});
  const Measured heat =
      throttled_share(table, before, {CoreHeatPeriods, RegulatorHeatPeriods, MemoryHeatPeriods, SocHeatPeriods});
  add(gpu, Metric::ThrottlePowerCap, power, now, span);
  add(gpu, Metric::ThrottleThermal, heat, now, span);
  add(gpu, Metric::ThrottleHardware, throttled_share(table, before, {ProchotPeriods}), now, span);
  if (table[Periods]) {
    power_seconds_ += power.value_or(0) * to_seconds(span);
    heat_seconds_ += heat.value_or(0) * to_seconds(span);
    gpu.add(Metric::PowerThrottled, power_seconds_, now);
    gpu.add(Metric::ThermalThrottled, heat_seconds_, now);
    // The firmware has not made a new table yet.
    if (table[Periods] == before[Periods]) return;
  }
  before_ = table;
  before_at_ = now;
}

}  // namespace gpuwhy::collect::amd
