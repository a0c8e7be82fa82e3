#include "collect/redfish/resources.h"

#include <algorithm>

#include "base/safe_text.h"
#include "base/text.h"
#include "collect/redfish/names.h"
#include "collect/redfish/old_schema.h"

namespace gpuwhy::collect::redfish {
namespace {

using enum Metric;

// A resource of its own. A name such as "Fan" gets the id that tells it from the others.
SensorPart part_for(const Resource& resource, const JsonItem& document, SensorRole role) {
  const std::string id(base_name(resource.link));
  const std::string name = document["Name"].as_string();
  const bool is_enough = std::ranges::any_of(name, is_digit) || !std::ranges::any_of(id, is_digit);
  const std::string key = resource.kind == Resource::Kind::Sensor ? id : sprint("{}:{}", name_of(role), id);
  return part_of(resource.chassis, role, key, name.empty() ? id : is_enough ? name : sprint("{} {}", name, id));
}

// A reading that comes with nothing but its sensor's name. A GPU's are gathered into that GPU.
void add_named_reading(SensorParts& parts, const std::string& chassis, const std::string& id,
                       std::optional<double> value, bool is_temperature) {
  if (gpu_number(chassis)) {
    const auto metric = gpu_metric_named(id);
    if (metric && gpu_number(id) == gpu_number(chassis)) parts.emplace_back(gpu_named(chassis)).set(*metric, value);
  } else if (is_temperature) {
    parts.push_back(thermometer(chassis, id, id, value));
  } else if (names_total_power(id)) {
    parts.push_back(whole_chassis(chassis, value));
  }
}

void read_sensor(SensorParts& parts, const Resource& resource, const JsonItem& sensor) {
  const std::string id(base_name(resource.link));
  const std::string units = sensor["ReadingUnits"].as_string();
  const auto reading = sensor["Reading"].as_number();
  SensorPart part = part_for(resource, sensor, SensorRole::Fan);
  if (gpu_number(resource.chassis) || units == "W") {
    add_named_reading(parts, resource.chassis, id, reading, false);
    return;
  }
  if (units == "Cel") {
    const JsonItem& limits = sensor["Thresholds"];
    part = thermometer(resource.chassis, id, part.name, reading,
                       lowest_limit({limits["UpperCaution"]["Reading"], limits["UpperCritical"]["Reading"],
                                     limits["UpperFatal"]["Reading"]}));
  } else if (is_one_of(units, {"RPM", "{rev}/min"}) && !contains(lowercase(part.name), "pump")) {
    part.set(SensorFanRpm, reading);
  } else if (units == "%" && names_a_fan(id)) {
    set_fan_percent(part, reading);
    part.set(SensorFanRpm, sensor["SpeedRPM"].as_number());
  } else {
    return;
  }
  add_with_status(parts, std::move(part), sensor);
}

void read_thermal_metrics(SensorParts& parts, const std::string& chassis, const JsonItem& metrics) {
  for (const JsonItem& item : metrics["TemperatureReadingsCelsius"].as_array()) {
    const std::string source = item[item["DataSourceUri"].is_null() ? "DeviceName" : "DataSourceUri"].as_string();
    if (!source.empty())
      add_named_reading(parts, chassis, std::string(base_name(source)), item["Reading"].as_number(), true);
  }
}

// Each value is named by a path: /redfish/v1/Chassis/ID for its health, or that and /Sensors/ID[/Reading].
void read_metric_report(SensorParts& parts, const JsonItem& report) {
  for (const JsonItem& item : report["MetricValues"].as_array()) {
    const std::string property = replaced(item["MetricProperty"].as_string(), "#", "");
    const auto steps = split(property, '/');
    if (steps.size() < 5 || steps[3] != "Chassis") continue;
    const std::string chassis(steps[4]);
    const std::string value = item["MetricValue"].as_string();
    if (steps.size() == 5 && gpu_number(chassis))
      parts.emplace_back(gpu_named(chassis)).set(SensorHealth, health_named(value));
    if ((steps.size() == 7 || (steps.size() == 8 && steps[7] == "Reading")) && steps[5] == "Sensors")
      add_named_reading(parts, chassis, std::string(steps[6]), parse_number(value),
                        contains(lowercase(steps[6]), "temp"));
  }
}

void read_processor(SensorParts& parts, const Resource& resource, const JsonItem& processor) {
  SensorPart gpu = resource.subject;
  for (const auto& [detail, key] : {std::pair{"model", "Model"}, {"serial", "SerialNumber"}, {"uuid", "UUID"}}) {
    if (std::string text = clean(processor[key].as_string()); !text.empty()) gpu.details[detail] = std::move(text);
  }
  add_with_status(parts, std::move(gpu), processor);
}

void set_throttle_reasons(SensorPart& gpu, const JsonItem& list) {
  if (!list.is_array()) return;
  std::vector<std::string> reasons;
  for (const JsonItem& item : list.as_array()) {
    const std::string reason = lowercase(item.as_string());
    if (!is_one_of(reason, {"", "na", "none"}) && !contains(reason, "idle")) reasons.push_back(clean(item.as_string()));
  }
  gpu.set(SensorThrottled, reasons.empty() ? 0 : 1);
  if (!reasons.empty()) gpu.details["throttle_reasons"] = shortened(join(reasons, ", "), 200);
}

}  // namespace

SensorParts sensors_in(const Resource& resource, const JsonItem& document) {
  using enum Resource::Kind;
  SensorParts parts;
  SensorPart part = resource.subject;
  switch (resource.kind) {
    case Thermal:
      read_thermal(parts, resource.chassis, document);
      break;
    case Resource::Kind::Power:
      read_power(parts, resource.chassis, document);
      break;
    case Resource::Kind::Fan:
      part = part_for(resource, document, SensorRole::Fan);
      part.set(SensorFanRpm, document["SpeedPercent"]["SpeedRPM"].as_number());
      if (document["SpeedPercent"]["Reading"].as_number() != document["SpeedPercent"]["SpeedRPM"].as_number())
        set_fan_percent(part, document["SpeedPercent"]["Reading"].as_number());
      add_with_status(parts, part, document);
      break;
    case ThermalMetrics:
      read_thermal_metrics(parts, resource.chassis, document);
      break;
    case LeakDetector:
      // Its Status is the health of the detector, and its state whether it is wet.
      parts.emplace_back(part_for(resource, document, SensorRole::Leak))
          .set(SensorHealth, health_named(document["DetectorState"].as_string()));
      break;
    case Supply:
      part = part_for(resource, document, SensorRole::Supply);
      part.set(SensorPowerLimit, lowest_limit({document["PowerCapacityWatts"]}));
      add_with_status(parts, part, document);
      break;
    case SupplyMetrics:
      part.set(SensorPower,
               first_of({document["InputPowerWatts"]["Reading"], document["OutputPowerWatts"]["Reading"]}));
      part.set(SensorTemperature, document["TemperatureCelsius"]["Reading"].as_number());
      parts.push_back(part);
      break;
    case Environment:
      parts.push_back(whole_chassis(resource.chassis, document["PowerWatts"]["Reading"].as_number()));
      break;
    case Sensor:
      read_sensor(parts, resource, document);
      break;
    case Processor:
      read_processor(parts, resource, document);
      break;
    case ProcessorEnvironment:
      part.set(SensorPower, document["PowerWatts"]["Reading"].as_number());
      part.set(SensorPowerLimit, lowest_limit({document["PowerLimitWatts"]["SetPoint"]}));
      part.set(names_a_headroom(base_name(document["TemperatureCelsius"]["DataSourceUri"].as_string()))
                   ? SensorHeadroom
                   : SensorTemperature,
               document["TemperatureCelsius"]["Reading"].as_number());
      parts.push_back(part);
      break;
    case ProcessorMetrics:
      set_throttle_reasons(part, document["Oem"]["Nvidia"]["ThrottleReasons"]);
      parts.push_back(part);
      break;
    case MetricReport:
      read_metric_report(parts, document);
      break;
  }
  return parts;
}

}  // namespace gpuwhy::collect::redfish
