#include "collect/amd/settings.h"

#include <algorithm>

#include "base/text.h"

namespace gpuwhy::collect::amd {
namespace {

using namespace drm;

Measured is_held_by_a_setting(const std::string& level) {
  if (is_one_of(level, {"low", "profile_min_sclk", "profile_standard", "perf_determinism"})) return 1;
  // "manual" is also how a power profile or an overclock is chosen, so it says nothing.
  return is_one_of(level, {"auto", "high", "profile_peak"}) ? Measured(0) : absent();
}

}  // namespace

ClockLevels parse_clock_levels(std::string_view text) {
  ClockLevels levels;
  for (const std::string_view line : split(text, '\n')) {
    const size_t colon = line.find(':');
    if (colon == std::string_view::npos) continue;
    std::string_view rest = trim(line.substr(colon + 1));
    const auto mhz = take_number(rest);
    if (!mhz || *mhz < 0) continue;
    if (rest.ends_with('*')) levels.current = *mhz * kMega;
    levels.highest = std::max(levels.highest.value_or(0), *mhz * kMega);
  }
  return levels;
}

void read_settings(Observation& gpu, const Sysfs& device, const Hwmon& hwmon, Time now) {
  const Measured cap = if_positive(hwmon.number("power1", "cap", kMicro));
  add(gpu, Metric::PowerLimit, cap, now);
  add(gpu, Metric::PowerSetLimit, cap, now);
  add(gpu, Metric::PowerDefaultLimit, if_positive(hwmon.number("power1", "cap_default", kMicro)), now);
  add(gpu, Metric::PowerMinLimit, if_positive(hwmon.number("power1", "cap_min", kMicro)), now);
  add(gpu, Metric::PowerMaxLimit, if_positive(hwmon.number("power1", "cap_max", kMicro)), now);
  const Measured highest = if_positive(parse_clock_levels(device.text("pp_dpm_sclk")).highest);
  add(gpu, Metric::SmClockMax, highest, now);
  add(gpu, Metric::GraphicsClockMax, highest, now);
  add(gpu, Metric::MemoryClockMax, if_positive(parse_clock_levels(device.text("pp_dpm_mclk")).highest), now);
  add(gpu, Metric::ThrottleClockSetting, is_held_by_a_setting(device.text("power_dpm_force_performance_level")), now);
}

void read_error_counts(Observation& gpu, const Sysfs& device, Time now) {
  const Sysfs ras = device.in("ras");
  std::vector<std::string> blocks = ras.names();
  std::erase_if(blocks, [](const std::string& name) { return !name.ends_with("_err_count"); });
  if (blocks.empty()) blocks = ras.names("aca_");
  Measured corrected = absent();
  Measured uncorrected = absent();
  for (const std::string& block : blocks) {
    if (contains_any(block, {"xgmi", "pcie"})) continue;  // links, not memory
    const auto counts = ras.bytes(block);
    const std::string text = counts.value_or("");
    const auto ce = parse_number(value_after(text, "ce:"));
    const auto ue = parse_number(value_after(text, "ue:"));
    // A sum without one block would fall, and then seem to rise.
    if (!ce || !ue) {
      if (!counts && counts.error() == Absence::Unsupported) continue;
      corrected = uncorrected = absent(counts ? Absence::Failed : counts.error());
      break;
    }
    corrected = corrected.value_or(0) + *ce;
    uncorrected = uncorrected.value_or(0) + *ue;
  }
  add(gpu, Metric::EccCorrected, corrected, now);
  add(gpu, Metric::EccUncorrected, uncorrected, now);
}

}  // namespace gpuwhy::collect::amd
