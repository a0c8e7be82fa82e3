#include "collect/redfish/old_schema.h"

#include "base/sprint.h"
#include "base/text.h"

namespace gpuwhy::collect::redfish {
namespace {

using enum Metric;

// Items that share a name, as HPE's supplies do, are numbered from 1.
template <typename Make>
void add_items(SensorParts& parts, const JsonItem& list, std::string_view noun, Make make) {
  const auto name_of_item = [](const JsonItem& item) {
    return item[item["Name"].is_null() ? "FanName" : "Name"].as_string();
  };
  const std::span<const JsonItem> items = list.as_array();
  std::map<std::string, int> uses;
  for (const JsonItem& item : items) ++uses[name_of_item(item)];
  for (size_t i = 0; i < items.size(); ++i) {
    std::string name = name_of_item(items[i]);
    if (name.empty() || uses[name] > 1) name = sprint("{} {}", name.empty() ? noun : name, i + 1);
    add_with_status(parts, make(items[i], sprint("{}:{}", lowercase(noun), name), name), items[i]);
  }
}

}  // namespace

void read_thermal(SensorParts& parts, const std::string& chassis, const JsonItem& thermal) {
  add_items(parts, thermal["Fans"], "Fan", [&](const JsonItem& item, const std::string& id, const std::string& name) {
    SensorPart fan = part_of(chassis, SensorRole::Fan, id, name);
    const auto reading = first_of({item["Reading"], item["ReadingRPM"], item["CurrentReading"]});
    if (item[item["ReadingUnits"].is_null() ? "Units" : "ReadingUnits"].as_string() == "Percent") {
      set_fan_percent(fan, reading);
    } else {
      fan.set(SensorFanRpm, reading);
    }
    return fan;
  });
  add_items(parts, thermal["Temperatures"], "Temperature",
            [&](const JsonItem& item, const std::string& id, const std::string& name) {
              return thermometer(chassis, id, name, item["ReadingCelsius"].as_number(),
                                 lowest_limit({item["UpperThresholdNonCritical"], item["UpperThresholdCritical"],
                                               item["UpperThresholdFatal"]}));
            });
}

void read_power(SensorParts& parts, const std::string& chassis, const JsonItem& power) {
  add_items(parts, power["PowerSupplies"], "PSU",
            [&](const JsonItem& item, const std::string& id, const std::string& name) {
              SensorPart supply = part_of(chassis, SensorRole::Supply, id, name);
              supply.set(SensorPower,
                         first_of({item["PowerInputWatts"], item["PowerOutputWatts"], item["LastPowerOutputWatts"]}));
              supply.set(SensorPowerLimit, lowest_limit({item["PowerCapacityWatts"]}));
              return supply;
            });
  const std::span<const JsonItem> controls = power["PowerControl"].as_array();
  if (!controls.empty()) parts.push_back(whole_chassis(chassis, controls[0]["PowerConsumedWatts"].as_number()));
}

}  // namespace gpuwhy::collect::redfish
