#include "collect/redfish/names.h"

#include "base/text.h"

namespace gpuwhy::collect::redfish {
namespace {

std::string normal(std::string_view name) { return replaced(lowercase(name), " ", "_"); }

struct GpuName {
  int number;
  std::string rest;  // what follows the number
};

std::optional<GpuName> parse_gpu_name(std::string_view name) {
  const std::string text = normal(name);
  for (const std::string_view word : {"gpu_sxm_", "gpu_", "gpu", "oam_", "oam"}) {
    const size_t at = text.find(word);
    if (at == std::string::npos) continue;
    const size_t digits = at + word.size();
    const size_t end = std::min(text.find_first_not_of("0123456789", digits), text.size());
    const auto number = end - digits <= 3 ? parse_integer(text.substr(digits, end - digits)) : std::nullopt;
    if (number) return GpuName{static_cast<int>(*number), text.substr(end)};
  }
  return std::nullopt;
}

}  // namespace

std::optional<int> gpu_number(std::string_view name) {
  const auto parsed = parse_gpu_name(name);
  return parsed ? std::optional(parsed->number) : std::nullopt;
}

std::optional<Metric> gpu_metric_named(std::string_view sensor) {
  const auto parsed = parse_gpu_name(sensor);
  if (!parsed) return std::nullopt;
  if (is_one_of(parsed->rest, {"_temp_0", "_temp", "_die_temp"})) return Metric::SensorTemperature;
  if (is_one_of(parsed->rest, {"_power_0", "_power"})) return Metric::SensorPower;
  if (names_a_headroom(sensor)) return Metric::SensorHeadroom;
  return std::nullopt;
}

bool names_a_headroom(std::string_view name) {
  const std::string text = normal(name);
  // On an HGX board TEMP_1 is T.Limit, which falls as the GPU heats.
  return contains_any(text, {"tlimit", "margin"}) ||
         (text.starts_with("hgx_gpu") && text.ends_with("_temp_1") && !contains(text, "dram"));
}

bool names_the_inlet(std::string_view name) {
  const std::string text = replaced(normal(name), "system_board", "");
  return contains_any(text, {"inlet", "ambient", "intake", "front_io", "front_panel"}) &&
         !contains_any(text, {"board", "mb_", "gb_", "gb1", "hgx", "ubb", "p/s", "ps", "cpu", "gpu", "nic", "pci",
                              "liquid", "water", "coolant", "exhaust"});
}

bool names_a_fan(std::string_view name) {
  const std::string text = normal(name);
  return contains_any(text, {"fan", "tach"}) && !contains_any(text, {"pwm", "duty", "power", "pwr", "temp", "curr"});
}

bool names_total_power(std::string_view name) {
  return contains_any(normal(name), {"totalhsc_power", "ubb_power", "total_power", "system_power"});
}

}  // namespace gpuwhy::collect::redfish
