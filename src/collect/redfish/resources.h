#pragma once

#include "collect/redfish/sensor_part.h"

// The resources that are polled, and the sensors in each.
namespace gpuwhy::collect::redfish {

struct Resource {
  enum class Kind : uint8_t {
    Thermal,  // these two are the old schema
    Power,
    Fan,
    ThermalMetrics,
    LeakDetector,
    Supply,
    SupplyMetrics,
    Environment,
    Sensor,
    Processor,
    ProcessorEnvironment,
    ProcessorMetrics,
    MetricReport,
  };

  Kind kind;
  std::string link;
  std::string chassis;  // the id of the one that it is in, if any
  SensorPart subject;   // for the metrics of a supply or a processor, the key, name and role of that
};

// Absent parts are left out, and so are null readings.
SensorParts sensors_in(const Resource& resource, const JsonItem& document);

}  // namespace gpuwhy::collect::redfish
