// What the BMC says of the machine's fans, supplies and inlet, and the fans that stand still while a GPU is hot.

#include <map>

#include "base/safe_text.h"
#include "base/sprint.h"
#include "base/text.h"
#include "base/units.h"
#include "diagnose/detect/cooling/cooling.h"
#include "diagnose/detect/detector.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/state.h"
#include "model/hardware/sensor.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kHeatingPower = 0.50;  // of the limit
constexpr double kFansNeeded = 80;      // °C; zero-RPM modes end at about 60
constexpr double kFansNeededAtHotspot = 100;
constexpr double kFanSpinUp = 8;   // a fan is read every 5 s, and takes a few to start
constexpr double kWarmInlet = 27;  // °C; the top of ASHRAE's recommended range
constexpr double kHotInlet = 35;   // and of its class A2

using Sensors = std::vector<const GpuWindow*>;

std::string sensor_name(const GpuWindow& sensor) { return shortened(sensor.gpu->name, 48); }

std::vector<std::string> names_of(const Sensors& sensors) {
  std::vector<std::string> names;
  names.reserve(sensors.size());
  for (const GpuWindow* sensor : sensors) names.push_back(sensor_name(*sensor));
  return names;
}

Sensors sensors_where(const Run& run, SensorRole role, bool (*test)(const GpuWindow&)) {
  Sensors found;
  for (const auto& [id, sensor] : run.sensors) {
    if (role_of(*sensor.gpu) == role && test(sensor)) found.push_back(&sensor);
  }
  return found;
}

bool is_faulted(const GpuWindow& sensor) { return at_least(sensor.metrics.max(Metric::SensorHealth), kSensorWarning); }
bool is_critical(const GpuWindow* sensor) {
  return at_least(sensor->metrics.max(Metric::SensorHealth), kSensorCritical);
}
bool is_well(const GpuWindow& sensor) { return below(sensor.metrics.max(Metric::SensorHealth), kSensorWarning); }

Finding finding_on(const Sensors& sensors, Cause cause, Severity severity, Confidence confidence) {
  Finding finding{.id = FindingId::CoolingDegraded,
                  .cause = cause,
                  .severity = severity,
                  .confidence = confidence,
                  .start = sensors.front()->start,
                  .end = sensors.front()->end};
  for (const GpuWindow* sensor : sensors) {
    finding.start = std::min(finding.start, sensor->start);
    finding.end = std::max(finding.end, sensor->end);
  }
  return finding;
}

bool is_hot_under_load(const GpuWindow& gpu) {
  const bool hot = at_least(larger(gpu.mean(Metric::Temperature), gpu.mean(Metric::SensorTemperature)), kFansNeeded) ||
                   at_least(gpu.mean(Metric::HotspotTemperature), kFansNeededAtHotspot);
  return hot && is_under_load(gpu);
}

// A chassis fan that reads zero throughout, and that the BMC does not call failed.
bool stands_still(const GpuWindow& sensor) {
  // A supply on standby stops its fan, and does not cool the GPUs anyway.
  if (role_of(*sensor.gpu) != SensorRole::Fan || is_faulted(sensor) || contains(lowercase(sensor.gpu->name), "psu"))
    return false;
  const auto rpm = sensor.metrics.max(Metric::SensorFanRpm);
  return (rpm ? rpm : sensor.metrics.max(Metric::SensorFanSpeed)) == 0.0;
}

const char* rating(std::optional<double> health) {
  return at_least(health, kSensorCritical) ? "critical" : below(health, kSensorWarning) ? "ok" : "degraded";
}

std::string lowest_speed(const GpuWindow& sensor) {
  const auto rpm = sensor.metrics.min(Metric::SensorFanRpm);
  const auto speed = sensor.metrics.min(Metric::SensorFanSpeed);
  return rpm ? sprint("{:.0f} RPM", *rpm) : speed ? percent(*speed) : "";
}

Facts ratings_of(const Sensors& faulted, size_t well) {
  std::vector<std::string> worst;
  std::vector<std::string> latest;
  std::vector<std::string> speeds;
  for (const GpuWindow* sensor : faulted) {
    worst.emplace_back(rating(sensor->metrics.max(Metric::SensorHealth)));
    latest.emplace_back(rating(sensor->metrics.last(Metric::SensorHealth)));
    speeds.push_back(lowest_speed(*sensor));
  }
  return {{Fact::Sensors, names_of(faulted)},
          {Fact::SensorRatings, worst},
          {Fact::LatestRatings, latest},
          {Fact::SensorSpeeds, speeds},
          {Fact::WellSensors, well}};
}

// `gpu` may be a BMC's sensor for one.
Facts heat_of(const GpuWindow& gpu) {
  const auto core = larger(gpu.mean(Metric::Temperature), gpu.mean(Metric::SensorTemperature));
  const auto hotspot = gpu.mean(Metric::HotspotTemperature);
  return {{Fact::HotPart, hotspot && !at_least(core, kFansNeeded) ? "hotspot" : "core"},
          {Fact::HotSensor, gpu.gpu->kind == EntityKind::Sensor ? sensor_name(gpu) : ""},
          {Fact::Temperature, core},
          {Fact::HotspotTemperature, hotspot},
          {Fact::Power, larger(gpu.mean(Metric::Power), gpu.mean(Metric::SensorPower))}};
}

void report_failed_fans(const Run& run, Findings& findings) {
  const Sensors fans = sensors_where(run, SensorRole::Fan, is_faulted);
  if (fans.empty()) return;
  const bool still_critical = std::ranges::any_of(
      fans, [](const GpuWindow* fan) { return at_least(fan->metrics.last(Metric::SensorHealth), kSensorCritical); });
  Finding finding =
      finding_on(fans, Cause::FanFailed, still_critical ? Severity::Critical : Severity::Warning, Confidence::High);
  finding.facts = ratings_of(fans, sensors_where(run, SensorRole::Fan, is_well).size());
  findings.push_back(std::move(finding));
}

// A warning at most: a machine that still runs had a supply to spare.
void report_failed_supplies(const Run& run, Findings& findings) {
  const Sensors supplies = sensors_where(run, SensorRole::Supply, is_faulted);
  if (supplies.empty()) return;
  Finding finding = finding_on(supplies, Cause::SupplyFailed, Severity::Warning, Confidence::High);
  finding.facts = ratings_of(supplies, sensors_where(run, SensorRole::Supply, is_well).size());
  findings.push_back(std::move(finding));
}

// Medium confidence, since a detector that is itself broken may report the same.
void report_leaks(const Run& run, Findings& findings) {
  const Sensors detectors = sensors_where(run, SensorRole::Leak, is_faulted);
  if (detectors.empty()) return;
  const bool critical = std::ranges::any_of(detectors, is_critical);
  Finding finding =
      finding_on(detectors, Cause::CoolantLeak, critical ? Severity::Critical : Severity::Warning, Confidence::Medium);
  finding.facts = ratings_of(detectors, sensors_where(run, SensorRole::Leak, is_well).size());
  findings.push_back(std::move(finding));
}

bool is_past_its_limit(const GpuWindow& inlet) {
  const auto celsius = inlet.metrics.max(Metric::SensorTemperature);
  const auto limit = inlet.metrics.min(Metric::SensorTemperatureLimit);
  // Its health alone will not do: the BMC also warns of air that is too cold.
  return celsius && ((limit && *celsius >= *limit) || (is_faulted(inlet) && *celsius >= kWarmInlet));
}

void report_hot_inlet(const Run& run, Findings& findings) {
  Sensors inlets = sensors_where(run, SensorRole::Inlet, is_past_its_limit);
  const bool past_limit = !inlets.empty();
  if (!past_limit) {
    inlets = sensors_where(run, SensorRole::Inlet, [](const GpuWindow& inlet) {
      return at_least(inlet.metrics.max(Metric::SensorTemperature), kHotInlet);
    });
  }
  if (inlets.empty()) return;
  const auto peak = [](const GpuWindow* inlet) { return inlet->metrics.max(Metric::SensorTemperature).value_or(0); };
  const GpuWindow* hottest = std::ranges::max(inlets, {}, peak);
  Finding finding = finding_on({hottest}, Cause::HotInlet, past_limit ? Severity::Warning : Severity::Info,
                               past_limit ? Confidence::High : Confidence::Medium);
  finding.facts = {{Fact::Sensors, names_of({hottest})},
                   {Fact::InletTemperature, peak(hottest)},
                   {Fact::InletLimit, hottest->metrics.min(Metric::SensorTemperatureLimit)},
                   {Fact::RatedInlet, kHotInlet}};
  findings.push_back(std::move(finding));
}

// With no driver, the BMC's own readings of the GPUs show the load and the heat.
void report_stopped_fans_without_a_driver(const Run& run, Findings& findings) {
  if (!run.gpus.empty()) return;
  const Sensors fans = sensors_where(run, SensorRole::Fan, stands_still);
  const Sensors gpus = sensors_where(run, SensorRole::Gpu, is_hot_under_load);
  if (fans.empty() || gpus.empty()) return;
  Finding finding = finding_on(fans, Cause::FanStopped, Severity::Warning, Confidence::Medium);
  finding.facts = heat_of(*gpus.front());
  finding.facts.set(Fact::Sensors, names_of(fans));
  findings.push_back(std::move(finding));
}

class StoppedFanDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& all) override {
    // The fan is read less often than windows close.
    if (const auto rpm = window.metrics.max(Metric::FanRpm)) {
      own_fan_is_still_ = *rpm == 0;
      own_fan_has_turned_ |= *rpm > 0;
    }
    if (window.gpu->kind != EntityKind::Gpu || !is_hot_under_load(window)) return;
    if (own_fan_is_still_) without_own_fan_.merge(window);
    bool any_still = false;
    for (const GpuWindow& sensor : all.sensors) {
      if (sensor.gpu->host != window.gpu->host || !stands_still(sensor)) continue;
      any_still = true;
      StillFan& fan = chassis_fans_[sensor.gpu->id];
      fan = {sensor_name(sensor), fan.seconds + window.seconds};
    }
    if (any_still) without_chassis_fan_.merge(window);
  }

  void report(const GpuRun& /*gpu*/, const Run& run, Findings& findings) const override {
    if (without_own_fan_.seconds >= kFanSpinUp) findings.push_back(own_fan_finding());
    std::vector<std::string> fans;
    for (const auto& [id, fan] : chassis_fans_) {
      // One that the BMC came to call failed is told as that.
      if (fan.seconds >= kFanSpinUp && !is_faulted(run.sensors.at(id))) fans.push_back(fan.name);
    }
    if (fans.empty()) return;
    Finding finding = finding_about(without_chassis_fan_, Cause::FanStopped, Severity::Warning, Confidence::Medium);
    finding.job = {};  // the fan is no job's, and is told once for them all
    finding.facts = heat_of(without_chassis_fan_);
    finding.facts.set(Fact::Sensors, fans);
    findings.push_back(std::move(finding));
  }

 private:
  struct StillFan {
    std::string name;
    double seconds = 0;
  };

  Finding own_fan_finding() const {
    const auto commanded = without_own_fan_.mean(Metric::Fan);
    const bool surely_has_a_fan = own_fan_has_turned_ || commanded > 0.0;
    Finding finding = finding_about(without_own_fan_, Cause::GpuFanStopped, Severity::Warning,
                                    surely_has_a_fan ? Confidence::High : Confidence::Medium);
    finding.facts = heat_of(without_own_fan_);
    finding.facts.set(
        {{Fact::Seconds, without_own_fan_.seconds}, {Fact::FanSetting, commanded}, {Fact::HasFan, surely_has_a_fan}});
    return finding;
  }

  bool own_fan_is_still_ = false;
  bool own_fan_has_turned_ = false;
  GpuWindow without_own_fan_;
  GpuWindow without_chassis_fan_;
  std::map<std::string, StillFan> chassis_fans_;
};

}  // namespace

bool is_under_load(const GpuWindow& gpu) {
  const auto power = gpu.gpu->kind == EntityKind::Sensor
                         ? ratio(gpu.mean(Metric::SensorPower), gpu.mean(Metric::SensorPowerLimit))
                         : ratio(gpu.mean(Metric::Power), power_limit(gpu));
  return at_least(power, kHeatingPower) || at_least(gpu.mean(Metric::Utilization), threshold::kFullyBusy);
}

template <>
Detectors detectors_of<FindingId::CoolingDegraded>() {
  return {.of_each_gpu = {make<StoppedFanDetector>, make_hotter_than_peers_detector},
          .of_the_run = {report_failed_fans, report_stopped_fans_without_a_driver, report_leaks, report_failed_supplies,
                         report_hot_inlet}};
}

}  // namespace gpuwhy::diagnose
