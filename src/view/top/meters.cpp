#include "view/top/meters.h"

#include <cmath>

#include "base/text.h"
#include "base/units.h"
#include "model/hardware/instance.h"

namespace gpuwhy::view {
namespace {

constexpr auto kMeters = std::to_array<Meter>({
    {"Util", "Utilization", Metric::Utilization, {}, 1, true},
    {"Memory", "Memory", Metric::MemoryUsed, Metric::MemoryTotal, 0, true, Ink::Accent},
    {"Power", "Power", Metric::Power, Metric::PowerLimit, 0, true, Ink::Accent},
    {"SM", "SMs (compute units)", Metric::SmActive, {}, 1, true},
    {"Tensor", "Tensor cores", Metric::TensorActive, {}, 1, true},
    {"DRAM", "Memory bandwidth", Metric::DramActive, {}, 1, true},
    {"Mem ctrl", "Memory controller", Metric::MemoryBusy, {}, 1, true},
    {"Clock", "Clock", Metric::SmClock, Metric::SmClockMax, 0, true, Ink::Accent},
    {"Temp", "Temperature", Metric::Temperature, {}, 100, true, Ink::Accent},
    {"Fan", "Fan", Metric::Fan, {}, 1, false, Ink::Accent},
    {"Encode", "Encoder", Metric::Encoder, {}, 1},
    {"Decode", "Decoder", Metric::Decoder, {}, 1},
    {"PCIe in", "PCIe in", Metric::PcieRx},
    {"PCIe out", "PCIe out", Metric::PcieTx},
    {"NVL in", "NVLink in", Metric::NvlinkRx},
    {"NVL out", "NVLink out", Metric::NvlinkTx},
});

std::string brief_bytes(double bytes) {
  return bytes >= kGiB ? sprint("{:.1f}G", bytes / kGiB) : sprint("{:.0f}M", bytes / kMiB);
}

}  // namespace

std::span<const Meter> all_meters() { return kMeters; }

const Meter& meter_for(Metric metric) { return *std::ranges::find(kMeters, metric, &Meter::metric); }

std::vector<const Meter*> meters_of(const Board& board) {
  std::vector<const Meter*> meters;
  for (const Meter& meter : kMeters) {
    const auto can_give_it = [&](const diagnose::GpuStatus& gpu) {
      const auto why = gpu.missing.find(meter.metric);
      return gpu.metrics.contains(meter.metric) || (why != gpu.missing.end() && why->second != Absence::Unsupported);
    };
    if (meter.metric == Metric::Utilization || std::ranges::any_of(board.gpus, can_give_it)) meters.push_back(&meter);
  }
  return meters;
}

std::vector<const Meter*> graphed_meters(const Board& board, const TopState& state) {
  std::vector<const Meter*> meters = meters_of(board);
  std::erase_if(meters, [](const Meter* meter) { return !meter->graphed; });
  const auto has_history = [&](const Meter* meter) {
    return std::ranges::any_of(
        board.gpus, [&](const diagnose::GpuStatus& gpu) { return !board.series(gpu.gpu->id, meter->metric).empty(); });
  };
  if (std::ranges::any_of(meters, has_history)) std::erase_if(meters, std::not_fn(has_history));
  std::ranges::rotate(meters, meters.begin() + static_cast<ptrdiff_t>(state.graph % meters.size()));
  return meters;
}

std::optional<double> full_scale(const diagnose::GpuStatus& gpu, const Meter& meter) {
  const auto full = meter.out_of ? gpu.value(*meter.out_of) : meter.full;
  return full > 0.0 ? full : std::nullopt;
}

std::optional<double> share_of(const diagnose::GpuStatus& gpu, const Meter& meter) {
  return ratio(gpu.value(meter.metric), full_scale(gpu, meter));
}

std::string brief(Metric metric, double value) {
  const std::string_view name = info(metric).name;
  if (name.ends_with("_ratio") || metric == Metric::ProcessCpu) return percent(value);
  if (name.ends_with("_bytes")) return brief_bytes(value);
  if (name.ends_with("_watts")) return sprint("{:.0f}W", value);
  if (name.ends_with("_hertz")) return sprint("{:.0f}MHz", value / 1e6);
  if (name.ends_with("_celsius")) return sprint("{:.0f}°C", value);
  return contains(name, "_bytes_") ? replaced(human_rate(value), " ", "") : human_number(value);
}

Words reading_words(const diagnose::GpuStatus& gpu, const Meter& meter, bool with_limit) {
  const auto value = gpu.value(meter.metric);
  if (!value) {
    const auto why = gpu.missing.find(meter.metric);
    const bool has_reason = why != gpu.missing.end() && why->second != Absence::Unsupported;
    return {has_reason ? std::string(name_of(why->second)) : "n/a", kFaint};
  }
  const auto limit = with_limit && meter.out_of ? full_scale(gpu, meter) : std::nullopt;
  if (!limit || meter.metric == Metric::SmClock) return {brief(meter.metric, *value)};
  if (meter.metric == Metric::MemoryUsed)
    return {sprint("{:.{}f}/{:.0f}G", *value / kGiB, *value < 99.95 * kGiB ? 1 : 0, *limit / kGiB)};
  return {sprint("{:.0f}/{}", *value, brief(meter.metric, *limit))};
}

void draw_titled_graph(Grid& grid, Area area, const Board& board, std::string_view id, const Meter& meter,
                       std::optional<double> full) {
  const TickValues& values = board.series(id, meter.metric);
  Area title = area.take_top();
  grid.fill(area.take_left(1), U'│', kFaint);
  const size_t shown = std::min<size_t>(values.size(), area.width);
  double top = full.value_or(0);
  for (size_t i = values.size() - shown; i < values.size(); ++i) top = std::fmax(top, values[i]);
  title = grid.put(title, meter.title, kFaint);
  if (top > 0) title = grid.put(title, sprint(", 0 to {}", brief(meter.metric, top)), kFaint);
  const std::string span = sprint("last {}", human_duration(std::round(board.seconds_of(shown))));
  if (shown > 1 && title.width > columns_of(span)) grid.put_right(title, span, kFaint);
  if (values.empty()) grid.put(area, "no readings", kFaint);
  draw_graph(grid, area, values, top > 0 ? top : 1, meter.ink);
}

Words state_words(const diagnose::GpuStatus& gpu) {
  if (gpu.health != Health::Ok)
    return {std::string(name_of(gpu.health)), gpu.health == Health::Asleep ? kFaint : Style{Ink::Critical, true}};
  if (gpu.gpu && is_split(*gpu.gpu)) return {"split by MIG", kFaint};
  const std::string name(name_of(gpu.state));
  if (gpu.state == State::Idle || gpu.state == State::Unknown) return {name, kFaint};
  const bool wasteful = gpu.state == State::Held || gpu.state == State::Waiting || gpu.state == State::Spinning ||
                        gpu.state == State::LaunchBound;
  return {name, {wasteful ? Ink::Warning : Ink::Good, true}};
}

std::string_view meaning_of(State state) {
  constexpr std::array kMeanings{"no work",
                                 "memory is in use, but there is no work",
                                 "busy for only part of the time",
                                 "looks busy, but does almost no work",
                                 "the kernels are too small to fill the GPU",
                                 "busy moving data",
                                 "limited by memory bandwidth",
                                 "limited by computation, which is the goal",
                                 "limited by the video encoder or decoder",
                                 "working, with no single bottleneck",
                                 "there is no utilization reading"};
  static_assert(kMeanings.size() == static_cast<size_t>(State::Count));
  return kMeanings[static_cast<size_t>(state)];
}

Words throttle_words(const diagnose::GpuStatus& gpu) {
  struct Reason {
    Metric metric;
    const char* name;
    Ink ink;
  };
  // A power cap under load is normal, so it is not coloured.
  constexpr auto kReasons = std::to_array<Reason>({{Metric::ThrottlePowerBrake, "power brake", Ink::Critical},
                                                   {Metric::ThrottleHardwareThermal, "overheated", Ink::Critical},
                                                   {Metric::ThrottleHardware, "hardware", Ink::Critical},
                                                   {Metric::ThrottleThermal, "thermal", Ink::Warning},
                                                   {Metric::ThrottleClockSetting, "clock setting", Ink::Plain},
                                                   {Metric::ThrottlePowerCap, "power", Ink::Plain},
                                                   {Metric::ThrottleSyncBoost, "sync boost", Ink::Plain}});
  std::vector<std::string> names;
  Ink ink = Ink::Plain;
  for (const Reason& reason : kReasons) {
    if (!at_least(gpu.value(reason.metric), 0.05)) continue;
    if (names.empty()) ink = reason.ink;
    names.emplace_back(reason.name);
  }
  return {join(names, ", "), {ink}};
}

std::string short_name(const Entity& gpu) {
  if (gpu.instance) return instance_profile(gpu);
  return replaced(replaced(gpu.name, "NVIDIA ", ""), "GeForce ", "");
}

std::string short_label(const Entity& gpu) { return gpu_label(gpu).substr(std::string_view("GPU ").size()); }

}  // namespace gpuwhy::view
