#pragma once

#include <map>
#include <string>
#include <vector>

#include "collect/redfish/document.h"
#include "model/hardware/sensor.h"
#include "model/metric.h"

// What the readers of all kinds of resource share.
namespace gpuwhy::collect::redfish {

// What one resource says of a sensor. Several may speak of the same one, by its key.
struct SensorPart {
  std::string key;
  std::string name;
  SensorRole role = SensorRole::Unknown;
  std::map<Metric, double> values;
  std::map<std::string, std::string> details;

  void set(Metric metric, std::optional<double> value);
};

using SensorParts = std::vector<SensorPart>;

SensorPart part_of(const std::string& chassis, SensorRole role, const std::string& id, const std::string& name);
SensorPart whole_chassis(const std::string& chassis, std::optional<double> watts);

// Its name gives its role, and tells a temperature from a headroom.
SensorPart thermometer(const std::string& chassis, const std::string& id, const std::string& name,
                       std::optional<double> celsius, std::optional<double> limit = {});

// A GPU, with no values yet. All the BMC's names for one GPU give the same key.
SensorPart gpu_named(const std::string& name);

void set_fan_percent(SensorPart& fan, std::optional<double> percent);

// Adds `part` with the health in `item`, unless the bay is empty: HPE rates an empty supply bay "Warning".
void add_with_status(SensorParts& parts, SensorPart part, const JsonItem& item);

// A BMC's text, printable and short.
std::string clean(const std::string& text);

std::optional<double> health_named(std::string_view word);
std::optional<double> first_of(std::initializer_list<JsonItem> places);

// Some BMCs write 0 for a limit that is not set.
std::optional<double> lowest_limit(std::initializer_list<JsonItem> places);

}  // namespace gpuwhy::collect::redfish
