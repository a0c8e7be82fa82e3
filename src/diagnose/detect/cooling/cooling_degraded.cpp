// What the BMC says of the machine's fans, supplies and inlet, and the fans that stand still while a GPU is hot.

#include <map>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "diagnose/detect/cooling/cooling.h"
#include "diagnose/detect/detectors.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/state.h"
#include "model/sensor.h"

namespace gpuwhy::diagnose {
namespace {

using namespace threshold;
using Sensors = std::vector<const GpuWindow*>;

constexpr size_t kMostNamed = 6;

std::string sensor_name(const GpuWindow& sensor) { return shortened(sensor.gpu->name, 48); }

std::string some_of(std::vector<std::string> names) {
  if (names.size() > kMostNamed) {
    const size_t rest = names.size() - kMostNamed + 1;
    names.resize(kMostNamed - 1);
    names.push_back(sprint("{} more", rest));
  }
  return listed(names);
}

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

// "The BMC rates Fan 3 critical, at 0 RPM."
std::string rating(const GpuWindow& sensor) {
  const auto rpm = sensor.metrics.min(Metric::SensorFanRpm);
  const auto speed = sensor.metrics.min(Metric::SensorFanSpeed);
  const std::string reading = rpm ? sprint(", at {:.0f} RPM", *rpm) : speed ? sprint(", at {}", percent(*speed)) : "";
  const bool recovered = below(sensor.metrics.last(Metric::SensorHealth), kSensorWarning);
  return sprint("The BMC {} {} {}{}{}.", recovered ? "rated" : "rates", sensor_name(sensor),
                is_critical(&sensor) ? "critical" : "degraded", reading, recovered ? "; it has recovered since" : "");
}

void add_ratings(Finding& finding, const Sensors& faulted, size_t well) {
  for (size_t i = 0; i < std::min(faulted.size(), kMostNamed); ++i) finding.evidence.push_back(rating(*faulted[i]));
  if (well > 0) finding.evidence.push_back(sprint("{} {} well.", well, well == 1 ? "other is" : "others are"));
}

void report_failed_fans(const Run& run, Findings& findings) {
  const Sensors fans = sensors_where(run, SensorRole::Fan, is_faulted);
  if (fans.empty()) return;
  const bool still_critical = std::ranges::any_of(
      fans, [](const GpuWindow* fan) { return at_least(fan->metrics.last(Metric::SensorHealth), kSensorCritical); });
  Finding finding =
      finding_on(fans, Cause::FanFailed, still_critical ? Severity::Critical : Severity::Warning, Confidence::High);
  const bool failed = std::ranges::all_of(fans, is_critical);
  finding.summary =
      fans.size() == 1
          ? sprint("A fan {}: {}.", failed ? "has failed" : "is failing", sensor_name(*fans[0]))
          : sprint("{} fans {}: {}.", fans.size(), failed ? "have failed" : "are failing", some_of(names_of(fans)));
  add_ratings(finding, fans, sensors_where(run, SensorRole::Fan, is_well).size());
  finding.advice = {"Have the fan reseated or replaced. Until then the GPUs behind it may run hot and slow down."};
  findings.push_back(std::move(finding));
}

// A warning at most: a machine that still runs had a supply to spare.
void report_failed_supplies(const Run& run, Findings& findings) {
  const Sensors supplies = sensors_where(run, SensorRole::Supply, is_faulted);
  if (supplies.empty()) return;
  Finding finding = finding_on(supplies, Cause::SupplyFailed, Severity::Warning, Confidence::High);
  finding.summary =
      supplies.size() == 1
          ? sprint("A power supply is faulty or has no input: {}.", sensor_name(*supplies[0]))
          : sprint("{} power supplies are faulty or have no input: {}.", supplies.size(), some_of(names_of(supplies)));
  add_ratings(finding, supplies, sensors_where(run, SensorRole::Supply, is_well).size());
  finding.advice = {
      "Have its cord and its feed checked, and then the supply. With too few left, a server caps its "
      "GPUs' power or pulls the power brake."};
  findings.push_back(std::move(finding));
}

// Medium confidence, since a detector that is itself broken may report the same.
void report_leaks(const Run& run, Findings& findings) {
  const Sensors detectors = sensors_where(run, SensorRole::Leak, is_faulted);
  if (detectors.empty()) return;
  const bool critical = std::ranges::any_of(detectors, is_critical);
  Finding finding =
      finding_on(detectors, Cause::CoolantLeak, critical ? Severity::Critical : Severity::Warning, Confidence::Medium);
  finding.summary = sprint("Coolant may be leaking: {}.", some_of(names_of(detectors)));
  add_ratings(finding, detectors, sensors_where(run, SensorRole::Leak, is_well).size());
  finding.advice = {"Have the tray looked at now. If it is dry, the detector or its cable is at fault."};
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
  finding.summary = sprint("The air that enters the machine is hot: {:.0f} °C.", peak(hottest));
  const auto limit = hottest->metrics.min(Metric::SensorTemperatureLimit);
  finding.evidence = {sprint("That is the highest reading of {}{}.", sensor_name(*hottest),
                             limit ? sprint(", of which the BMC warns at {:.0f} °C", *limit) : ""),
                      sprint("Most GPU servers are rated for {:.0f} °C or less.", kHotInlet)};
  finding.advice = {"Have the room's cooling checked, and the rack for exhaust air that finds its way to the front."};
  findings.push_back(std::move(finding));
}

// With no driver, the BMC's own readings of the GPUs show the load and the heat.
void report_stopped_fans_without_a_driver(const Run& run, Findings& findings) {
  if (!run.gpus.empty()) return;
  const Sensors fans = sensors_where(run, SensorRole::Fan, stands_still);
  const Sensors gpus = sensors_where(run, SensorRole::Gpu, is_hot_under_load);
  if (fans.empty() || gpus.empty()) return;
  Finding finding = finding_on(fans, Cause::FanStopped, Severity::Warning, Confidence::Medium);
  describe_stopped_fans(finding, names_of(fans), *gpus.front());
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
    Finding finding =
        finding_about(without_chassis_fan_, FindingId::CoolingDegraded, Severity::Warning, Confidence::Medium);
    finding.job = {};  // the fan is no job's, and is told once for them all
    describe_stopped_fans(finding, fans, without_chassis_fan_);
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
    Finding finding = finding_about(without_own_fan_, FindingId::CoolingDegraded, Severity::Warning,
                                    surely_has_a_fan ? Confidence::High : Confidence::Medium);
    finding.cause = Cause::GpuFanStopped;
    finding.summary = "The card's fan stands still while it is hot and under load.";
    finding.evidence = {sprint("It reads 0 RPM for {}{}, while {}.", human_duration(without_own_fan_.seconds),
                               commanded > 0.0 ? sprint(" though set to {}", percent(*commanded)) : "",
                               heat_phrase(without_own_fan_))};
    if (!surely_has_a_fan) finding.evidence.emplace_back("A card with a water block or no fan reads the same.");
    finding.advice = {"Look for a cable in the fan, a loose plug, or a fan curve set by hand; else replace the fan."};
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
  return at_least(power, kHeatingPower) || at_least(gpu.mean(Metric::Utilization), kFullyBusy);
}

bool is_hot_under_load(const GpuWindow& gpu) {
  const bool hot = at_least(larger(gpu.mean(Metric::Temperature), gpu.mean(Metric::SensorTemperature)), kFansNeeded) ||
                   at_least(gpu.mean(Metric::HotspotTemperature), kFansNeededAtHotspot);
  return hot && is_under_load(gpu);
}

bool stands_still(const GpuWindow& sensor) {
  // A supply on standby stops its fan, and does not cool the GPUs anyway.
  if (role_of(*sensor.gpu) != SensorRole::Fan || is_faulted(sensor) || contains(lowercase(sensor.gpu->name), "psu"))
    return false;
  const auto rpm = sensor.metrics.max(Metric::SensorFanRpm);
  return (rpm ? rpm : sensor.metrics.max(Metric::SensorFanSpeed)) == 0.0;
}

void describe_stopped_fans(Finding& finding, const std::vector<std::string>& fans, const GpuWindow& hot_gpu) {
  const bool one = fans.size() == 1;
  finding.cause = Cause::FanStopped;
  finding.summary = sprint("{} still under load: {}.", one ? "A fan stands" : "Fans stand", some_of(fans));
  finding.evidence = {sprint("{} no speed, while {}.", one ? "It reads" : "They read", heat_phrase(hot_gpu)),
                      "The BMC reports no fault, and some read the same for a header with no fan on it."};
  finding.advice = {"Have someone look whether that fan is there and turns."};
}

std::string heat_phrase(const GpuWindow& gpu) {
  const auto core = larger(gpu.mean(Metric::Temperature), gpu.mean(Metric::SensorTemperature));
  const auto hotspot = gpu.mean(Metric::HotspotTemperature);
  const bool by_hotspot = hotspot && !at_least(core, kFansNeeded);
  const auto watts = larger(gpu.mean(Metric::Power), gpu.mean(Metric::SensorPower));
  const std::string part = gpu.gpu->kind == EntityKind::Sensor ? sensor_name(gpu)
                           : by_hotspot                        ? "the GPU's hotspot"
                                                               : "the GPU";
  return sprint("{} is at {:.0f} °C{}", part, (by_hotspot ? hotspot : core).value_or(0),
                watts ? sprint(" and draws {:.0f} W", *watts) : "");
}

std::unique_ptr<Detector> make_stopped_fan_detector() { return std::make_unique<StoppedFanDetector>(); }

void report_chassis_faults(const Run& run, Findings& findings) {
  report_failed_fans(run, findings);
  report_stopped_fans_without_a_driver(run, findings);
  report_leaks(run, findings);
  report_failed_supplies(run, findings);
  report_hot_inlet(run, findings);
}

}  // namespace gpuwhy::diagnose
