#pragma once

#include "collect/redfish/sensor_part.h"

// A chassis's Thermal and Power, each of which lists many sensors.
namespace gpuwhy::collect::redfish {

void read_thermal(SensorParts& parts, const std::string& chassis, const JsonItem& thermal);
void read_power(SensorParts& parts, const std::string& chassis, const JsonItem& power);

}  // namespace gpuwhy::collect::redfish
