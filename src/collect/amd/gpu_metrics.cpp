#include "collect/amd/gpu_metrics.h"

#include <algorithm>
#include <vector>

namespace gpuwhy::collect::amd {
namespace {

using enum Field;

constexpr double kJoulesPerStep = 1.0 / 65536;
constexpr size_t kHeaderSize = 4;

struct Place {
  Field field;
  size_t offset;
  size_t width = 2;
  double scale = 1;
  size_t count = 1;
};

struct Layout {
  size_t size = 0;  // 0 for a version that is not known
  std::vector<Place> places;
  size_t throttle_bits = 0;  // their offset, if it has them
};

// Little-endian. All ones means that it was not filled.
std::optional<uint64_t> integer_at(std::string_view table, size_t offset, size_t width) {
  const std::string_view bytes = table.substr(offset, width);
  if (bytes.find_first_not_of('\xff') == std::string_view::npos) return std::nullopt;
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i) value |= uint64_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
  return value;
}

void take(GpuMetrics& metrics, std::string_view table, const Place& place) {
  double sum = 0;
  int filled = 0;
  for (size_t i = 0; i < place.count; ++i) {
    const auto value = integer_at(table, place.offset + i * place.width, place.width);
    if (!value) continue;
    sum += static_cast<double>(*value);
    ++filled;
  }
  // Firmware also leaves 0 in sensors that a chip lacks.
  const bool zero_is_unfilled = place.field <= Joules || place.field == LinkLanes || place.field == LinkTenthsOfGts;
  if (filled > 0 && (sum > 0 || !zero_is_unfilled))
    metrics.values[static_cast<size_t>(place.field)] = sum / filled * place.scale;
}

// 1.1 to 1.3: Radeon, MI100 and MI200. The unit of their energy differs by chip, so it is left out.
Layout radeon_layout(int content) {
  return {std::array<size_t, 3>{96, 104, 120}[content - 1],
          {{EdgeCelsius, 4},
           {HotspotCelsius, 6},
           {MemoryCelsius, 8},
           {BusyPercent, 16},
           {MemoryBusyPercent, 18},
           {Watts, 22},
           {ClockMhz, 54},
           {MemoryClockMhz, 58},
           {FanRpm, 72},
           {LinkLanes, 74},
           {LinkTenthsOfGts, 76}},
          content == 3 ? 112U : 0U};
}

// 1.4 to 1.8: MI300 and later.
Layout instinct_layout(int content) {
  struct Offsets {
    size_t size, energy, periods, link, replays, clocks;
  };
  constexpr auto kVersions = std::to_array<Offsets>({{288, 24, 0, 48, 88, 240},
                                                     {360, 88, 0, 112, 152, 312},
                                                     {1664, 16, 32, 60, 104, 264},
                                                     {2208, 24, 40, 68, 112, 296},
                                                     {3872, 24, 40, 68, 112, 296}});
  const Offsets& at = kVersions[content - 4];
  Layout layout{at.size,
                {{HotspotCelsius, 4},
                 {MemoryCelsius, 6},
                 {Watts, 10},
                 {BusyPercent, 12},
                 {MemoryBusyPercent, 14},
                 {Joules, at.energy, 8, kJoulesPerStep},
                 {LinkLanes, at.link},
                 {LinkTenthsOfGts, at.link + 2},
                 {BusySum, at.link + 8, 4},
                 {MemoryBusySum, at.link + 12, 4},
                 {LinkReplays, at.replays, 8},
                 {ClockMhz, at.clocks, 2, 1, 8},
                 {MemoryClockMhz, at.clocks + 40}}};
  if (at.periods == 0) return layout;
  size_t offset = at.periods;
  for (const Field field :
       {Periods, ProchotPeriods, PowerPeriods, CoreHeatPeriods, RegulatorHeatPeriods, MemoryHeatPeriods}) {
    layout.places.push_back({field, offset, 4});
    offset += 4;
  }
  return layout;
}

// 2.1 to 2.4. The scales of activity and power differ by chip, and the table does not say which it is.
Layout apu_layout(int content) {
  return {std::array<size_t, 4>{120, 128, 152, 168}[content - 1],
          {{EdgeCelsius, 4, 2, 0.01}, {ClockMhz, 64}, {MemoryClockMhz, 68}},
          content >= 2 ? 120U : 0U};
}

// 3.0: Strix and later. It counts throttled periods, and not all periods.
Layout strix_layout() {
  return {264,
          {{EdgeCelsius, 4, 2, 0.01},
           {BusyPercent, 42},
           {Watts, 112, 4, 0.001},
           {ClockMhz, 174},
           {MemoryClockMhz, 186},
           {ProchotPeriods, 228, 4},
           {PowerPeriods, 232, 4},
           {FastPowerPeriods, 236, 4},
           {SlowPowerPeriods, 240, 4},
           {CoreHeatPeriods, 248, 4},
           {SocHeatPeriods, 252, 4}}};
}

Layout layout_of(int format, int content) {
  if (format == 1 && content >= 1 && content <= 3) return radeon_layout(content);
  if (format == 1 && content >= 4 && content <= 8) return instinct_layout(content);
  if (format == 2 && content >= 1 && content <= 4) return apu_layout(content);
  return format == 3 && content == 0 ? strix_layout() : Layout{};
}

// The kernel's numbers for the units of a table that describes itself.
enum Unit : uint8_t { kPlain = 0, kMhz = 1, kCelsius = 2, kWatt = 3, kGts = 6, kTenthGts = 7, kPercentage = 10 };

struct Attribute {
  uint64_t id;
  Unit unit;
  Field field;
  double scale = 1;
};

// IDs have moved between kernels, so one counts only with a unit that it is known to have.
constexpr auto kAttributes = std::to_array<Attribute>({
    {0, kCelsius, HotspotCelsius},
    {1, kCelsius, MemoryCelsius},
    {3, kWatt, Watts},
    {4, kPercentage, BusyPercent},
    {5, kPercentage, MemoryBusyPercent},
    {7, kPlain, Joules, kJoulesPerStep},
    {9, kPlain, Periods},
    {10, kPlain, ProchotPeriods},
    {11, kPlain, PowerPeriods},
    {12, kPlain, CoreHeatPeriods},
    {13, kPlain, RegulatorHeatPeriods},
    {14, kPlain, MemoryHeatPeriods},
    {16, kPlain, LinkLanes},
    {17, kTenthGts, LinkTenthsOfGts},
    {17, kGts, LinkTenthsOfGts, 10},
    {20, kPercentage, BusySum},
    {20, kPlain, BusySum},
    {21, kPercentage, MemoryBusySum},
    {21, kPlain, MemoryBusySum},
    {25, kPlain, LinkReplays},
    {33, kMhz, ClockMhz},
    {37, kMhz, MemoryClockMhz},
});

// 1.9 and later: a count, and then for each attribute a 64-bit descriptor and its values, packed.
bool take_attributes(GpuMetrics& metrics, std::string_view table) {
  constexpr size_t kDescriptorSize = 8;
  constexpr uint64_t kLastType = 7;  // u8, s8, u16, s16, u32, s32, u64, s64
  size_t offset = kHeaderSize + 4;
  const auto count = table.size() < offset ? std::nullopt : integer_at(table, kHeaderSize, 4);
  for (uint64_t i = 0; i < count.value_or(0); ++i) {
    if (table.size() - offset < kDescriptorSize) return false;
    const uint64_t descriptor = integer_at(table, offset, kDescriptorSize).value_or(UINT64_MAX);
    offset += kDescriptorSize;
    const size_t instances = descriptor & 0x3ff;
    const uint64_t id = (descriptor >> 10) & 0x3ff;
    const uint64_t type = (descriptor >> 20) & 0xf;
    const uint64_t unit = (descriptor >> 24) & 0xff;
    const size_t width = size_t{1} << (type / 2);
    if (type > kLastType || table.size() - offset < instances * width) return false;
    for (const Attribute& known : kAttributes) {
      if (known.id == id && known.unit == unit && type % 2 == 0)
        take(metrics, table, {known.field, offset, width, known.scale, instances});
    }
    offset += instances * width;
  }
  return count.has_value();
}

}  // namespace

std::optional<double> growth(const GpuMetrics& table, const GpuMetrics& before, Field field) {
  const auto earlier = before[field];
  const auto later = table[field];
  return earlier && later && *later >= *earlier ? std::optional(*later - *earlier) : std::nullopt;
}

Result<GpuMetrics> decode_gpu_metrics(std::string_view bytes) {
  if (bytes.size() < kHeaderSize) return fail("its gpu_metrics table has no header");
  GpuMetrics metrics{static_cast<unsigned char>(bytes[2]), static_cast<unsigned char>(bytes[3])};
  const size_t size = integer_at(bytes, 0, 2).value_or(0);
  const std::string_view table = bytes.substr(0, size);
  const bool describes_itself = metrics.format == 1 && metrics.content >= 9;
  const Layout layout = layout_of(metrics.format, metrics.content);
  if (!describes_itself && layout.size == 0)
    return fail("version {}.{} of its gpu_metrics table is not known", metrics.format, metrics.content);
  if (table.size() < size || (describes_itself ? !take_attributes(metrics, table) : size != layout.size))
    return fail("its gpu_metrics table does not have the shape of version {}.{}", metrics.format, metrics.content);
  for (const Place& place : layout.places) take(metrics, table, place);
  if (layout.throttle_bits != 0) metrics.throttle_bits = integer_at(table, layout.throttle_bits, 8);
  return metrics;
}

}  // namespace gpuwhy::collect::amd
