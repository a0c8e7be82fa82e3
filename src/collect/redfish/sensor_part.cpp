#include "collect/redfish/sensor_part.h"

#include <cmath>

#include "base/safe_text.h"
#include "base/text.h"
#include "collect/redfish/names.h"

namespace gpuwhy::collect::redfish {

using enum Metric;

constexpr size_t kLongestName = 80;

std::string clean(const std::string& text) { return shortened(trim(text), kLongestName); }

std::optional<double> first_of(std::initializer_list<JsonItem> places) {
  for (const JsonItem& place : places) {
    if (place.as_number()) return place.as_number();
  }
  return std::nullopt;
}

std::optional<double> lowest_limit(std::initializer_list<JsonItem> places) {
  std::optional<double> lowest;
  for (const JsonItem& place : places) {
    if (place.as_number() > 0.0 && (!lowest || place.as_number() < lowest)) lowest = place.as_number();
  }
  return lowest;
}

std::optional<double> health_named(std::string_view word) {
  if (word == "OK") return 0;
  if (word == "Warning") return kSensorWarning;
  return word == "Critical" ? std::optional(kSensorCritical) : std::nullopt;
}

SensorPart part_of(const std::string& chassis, SensorRole role, const std::string& id, const std::string& name) {
  return {sprint("{}/{}", clean(chassis), clean(id)), clean(name), role};
}

void add_with_status(SensorParts& parts, SensorPart part, const JsonItem& item) {
  const std::string state = item["Status"]["State"].as_string();
  if (state == "Absent") return;
  const auto health = health_named(item["Status"]["Health"].as_string());
  // What is switched off reads zero, which is no measurement.
  if (is_one_of(state, {"Disabled", "StandbyOffline", "StandbySpare", "UnavailableOffline"}) && !(health > 0.0))
    part.values.clear();
  part.set(SensorHealth, health);
  parts.push_back(std::move(part));
}

SensorPart thermometer(const std::string& chassis, const std::string& id, const std::string& name,
                       std::optional<double> celsius, std::optional<double> limit) {
  const bool is_a_gpus =
      gpu_number(name) && contains(lowercase(name), "gpu") && !contains_any(lowercase(name), {"zone", "inlet"});
  SensorPart part = part_of(chassis,
                            names_the_inlet(name) ? SensorRole::Inlet
                            : is_a_gpus           ? SensorRole::Gpu
                                                  : SensorRole::Temperature,
                            id, name);
  const bool headroom = names_a_headroom(name);
  part.set(headroom ? SensorHeadroom : SensorTemperature, celsius);
  if (celsius && !headroom) part.set(SensorTemperatureLimit, limit);
  return part;
}

SensorPart whole_chassis(const std::string& chassis, std::optional<double> watts) {
  SensorPart part = part_of(chassis, SensorRole::Chassis, "power",
                            contains(chassis, "Chassis") ? chassis : sprint("Chassis {}", chassis));
  part.set(SensorPower, watts);
  return part;
}

void set_fan_percent(SensorPart& fan, std::optional<double> percent) {
  // A DGX puts RPM here too.
  if (percent && *percent <= 100) fan.set(SensorFanSpeed, *percent / 100);
}

void SensorPart::set(Metric metric, std::optional<double> value) {
  if (!value || !std::isfinite(*value)) return;
  // A sensor that cannot be read often gives a byte's extreme, such as 255 or -128 °C.
  const bool in_degrees = metric == SensorTemperature || metric == SensorHeadroom || metric == SensorTemperatureLimit;
  if (in_degrees ? *value > -100 && *value < 200 : *value >= 0 && *value < 1e7) values[metric] = *value;
}

SensorPart gpu_named(const std::string& name) {
  const auto number = gpu_number(name);
  return {number ? sprint("gpu/{}", *number) : sprint("gpu/{}", clean(name)), clean(replaced(name, "HGX_", "")),
          SensorRole::Gpu};
}

}  // namespace gpuwhy::collect::redfish
