#include "collect/redfish/discovery.h"

#include <set>

#include "base/text.h"
#include "collect/redfish/names.h"

namespace gpuwhy::collect::redfish {
namespace {

using Kind = Resource::Kind;

// The standard fixes these three paths. All others are reached by links.
constexpr const char* kChassis = "/redfish/v1/Chassis";
constexpr const char* kSystems = "/redfish/v1/Systems";
constexpr const char* kMetricReports = "/redfish/v1/TelemetryService/MetricReports";

constexpr size_t kMostResources = 150;
constexpr int kMostLoneSensors = 32;  // of one chassis, where each takes a request

std::string id_in(const std::string& link) { return std::string(base_name(link)); }

// An HGX board lists dozens of its chips as chassis.
bool is_a_mere_chip(const std::string& chassis) {
  return contains_any(lowercase(chassis), {"erot", "irot", "retimer", "cpld", "fpga", "nvswitch", "pcieswitch"});
}

class Discovery {
 public:
  Discovery(Session& session, const TakeSensors& take) : session_(session), take_(take) {}

  std::vector<Resource> run() {
    std::vector<std::string> gpu_chassis;
    std::vector<std::pair<std::string, std::string>> sensor_lists;
    for (const std::string& link : session_.members(kChassis)) {
      if (is_a_mere_chip(id_in(link))) continue;
      if (gpu_number(id_in(link))) {
        gpu_chassis.push_back(link);
        continue;
      }
      const JsonItem chassis = session_.get(link);
      read_cooling(id_in(link), chassis);
      read_power(id_in(link), chassis);
      sensor_lists.emplace_back(id_in(link), link_of(chassis["Sensors"]));
    }
    read_reports();
    for (const auto& [chassis, link] : sensor_lists) read_lone_sensors(chassis, link);
    for (const std::string& system : session_.members(kSystems)) {
      for (const std::string& link : session_.members(link_of(session_.get(system)["Processors"])))
        read_processor(link);
    }
    for (const std::string& link : gpu_chassis) read_gpu_chassis(link);
    return std::move(resources_);
  }

 private:
  // Keeps the resource if it has anything to say, and returns all that it lists.
  SensorParts keep(Resource resource, const JsonItem& document) {
    if (document.is_null()) return {};
    SensorParts parts = sensors_in(resource, document);
    bool useful = false;
    for (const SensorPart& part : parts) {
      if (part.values.empty()) continue;
      useful = true;
      roles_.emplace(part.key.substr(0, part.key.find('/')), part.role);
      for (const auto& [metric, value] : part.values) metrics_.emplace(part.key, metric);
    }
    if (!useful || resources_.size() >= kMostResources) return parts;
    take_(resource, parts);
    resources_.push_back(std::move(resource));
    return parts;
  }

  SensorParts visit(const Resource& resource) { return keep(resource, session_.get(resource.link)); }

  bool has(const std::string& chassis, SensorRole role) const { return roles_.contains({chassis, role}); }
  bool has_temperatures(const std::string& chassis) const {
    return has(chassis, SensorRole::Temperature) || has(chassis, SensorRole::Inlet);
  }

  // The old schema comes first, since it gives in one answer what takes the new a request for each fan.
  void read_cooling(const std::string& id, const JsonItem& chassis) {
    visit({Kind::Thermal, link_of(chassis["Thermal"]), id});
    if (has(id, SensorRole::Fan) && has_temperatures(id)) fully_read_.insert(id);
    const JsonItem subsystem = session_.get(link_of(chassis["ThermalSubsystem"]));
    if (!has(id, SensorRole::Fan)) {
      for (const std::string& link : session_.members(link_of(subsystem["Fans"]))) visit({Kind::Fan, link, id});
    }
    if (!has_temperatures(id)) visit({Kind::ThermalMetrics, link_of(subsystem["ThermalMetrics"]), id});
    const JsonItem leaks = session_.get(link_of(subsystem["LeakDetection"]));
    for (const std::string& link : session_.members(link_of(leaks["LeakDetectors"])))
      visit({Kind::LeakDetector, link, id});
  }

  void read_power(const std::string& id, const JsonItem& chassis) {
    visit({Kind::Power, link_of(chassis["Power"]), id});
    if (!has(id, SensorRole::Chassis)) visit({Kind::Environment, link_of(chassis["EnvironmentMetrics"]), id});
    if (has(id, SensorRole::Supply)) return;
    const JsonItem subsystem = session_.get(link_of(chassis["PowerSubsystem"]));
    for (const std::string& link : session_.members(link_of(subsystem["PowerSupplies"]))) {
      const JsonItem supply = session_.get(link);
      for (SensorPart& part : keep({Kind::Supply, link, id}, supply)) {
        part.values.clear();
        visit({Kind::SupplyMetrics, link_of(supply["Metrics"]), id, part});
      }
    }
  }

  // One report has the temperature and power of every GPU.
  void read_reports() {
    for (const std::string& link : session_.members(kMetricReports)) {
      if (contains_any(lowercase(id_in(link)), {"environment", "platformsensors", "oam_processor", "healthrollup"}))
        visit({Kind::MetricReport, link});
    }
  }

  // Only what nothing else has given. A summary of temperatures has no limits, so the inlet is read by itself.
  void read_lone_sensors(const std::string& id, const std::string& list) {
    if (fully_read_.contains(id)) return;
    const bool needs_fans = !has(id, SensorRole::Fan);
    const bool needs_temperatures = !has_temperatures(id);
    int others = 0;
    for (const std::string& link : session_.members(list)) {
      const std::string name = id_in(link);
      const bool may_be_a_thermometer =
          !names_a_fan(name) &&
          !contains_any(lowercase(name), {"volt", "curr", "power", "energy", "pwm", "status", "leak"});
      if (names_the_inlet(name) || (needs_fans && names_a_fan(name)) ||
          (needs_temperatures && may_be_a_thermometer && ++others <= kMostLoneSensors))
        visit({Kind::Sensor, link, id});
    }
  }

  void read_processor(const std::string& link) {
    const SensorPart gpu = gpu_named(id_in(link));
    // A GB300 lists each GPU under two systems.
    if (lowercase(id_in(link)).starts_with("cpu") || gpus_.contains(gpu.key)) return;
    const JsonItem processor = session_.get(link);
    const std::string type = processor["ProcessorType"].as_string();
    if (type != "GPU" && (type != "Accelerator" || !gpu_number(id_in(link)))) return;
    if (keep({Kind::Processor, link, "", gpu}, processor).empty()) return;
    gpus_.insert(gpu.key);
    visit({Kind::ProcessorEnvironment, link_of(processor["EnvironmentMetrics"]), "", gpu});
    visit({Kind::ProcessorMetrics, link_of(processor["Metrics"]), "", gpu});
  }

  void read_gpu_chassis(const std::string& link) {
    const std::string id = id_in(link);
    const auto lacks = [&](Metric metric) { return !metrics_.contains({gpu_named(id).key, metric}); };
    const auto is_known = [&] { return !lacks(Metric::SensorTemperature) && !lacks(Metric::SensorPower); };
    if (is_known()) return;
    const JsonItem chassis = session_.get(link);
    visit({Kind::ThermalMetrics, link_of(session_.get(link_of(chassis["ThermalSubsystem"]))["ThermalMetrics"]), id});
    if (is_known()) return;
    for (const std::string& sensor : session_.members(link_of(chassis["Sensors"]))) {
      if (const auto metric = gpu_metric_named(id_in(sensor)); metric && lacks(*metric))
        visit({Kind::Sensor, sensor, id});
    }
  }

  Session& session_;
  const TakeSensors& take_;
  std::vector<Resource> resources_;
  std::set<std::pair<std::string, SensorRole>> roles_;  // found so far, by chassis
  std::set<std::pair<std::string, Metric>> metrics_;    // by sensor
  std::set<std::string> fully_read_;
  std::set<std::string> gpus_;
};

}  // namespace

std::vector<Resource> discover(Session& session, const TakeSensors& take) { return Discovery(session, take).run(); }

}  // namespace gpuwhy::collect::redfish
