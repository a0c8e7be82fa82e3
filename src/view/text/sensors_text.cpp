#include "view/text/sensors_text.h"

#include <tuple>

#include "base/text.h"
#include "base/units.h"
#include "model/hardware/sensor.h"
#include "view/text/table.h"

namespace gpuwhy::view {
namespace {

using Sensors = std::vector<const Observation*>;

// So that "Fan 2" comes before "Fan 10".
std::string with_padded_numbers(std::string_view name) {
  constexpr size_t kWidth = 6;
  std::string padded;
  for (size_t i = 0; i < name.size(); ++i) {
    const size_t digits = std::min(name.find_first_not_of("0123456789", i), name.size()) - i;
    if (digits > 0 && digits < kWidth && (i == 0 || !is_digit(name[i - 1]))) padded.append(kWidth - digits, '0');
    padded += name[i];
  }
  return padded;
}

SensorList sorted(SensorList list) {
  std::ranges::sort(list.sensors, {}, [](const Observation& sensor) {
    return std::tuple(role_of(*sensor.entity), with_padded_numbers(sensor.entity->name), sensor.entity->id);
  });
  return list;
}

// "4408 RPM" for one sensor, and "3886 to 6710 RPM" for several. Empty if none has it.
std::string range_of(const Sensors& sensors, Metric metric, std::string_view unit, double scale = 1) {
  std::vector<double> values;
  for (const Observation* sensor : sensors) {
    if (const auto value = sensor->value(metric)) values.push_back(std::round(*value * scale));
  }
  if (values.empty()) return "";
  const auto [least, most] = std::ranges::minmax(values);
  return least == most ? sprint("{:.0f}{}", most, unit) : sprint("{:.0f} to {:.0f}{}", least, most, unit);
}

std::string readings_of(const Sensors& sensors) {
  const auto and_limit = [&](std::string value, Metric limit, std::string_view unit, std::string_view words) {
    const std::string bound = sensors.size() == 1 ? range_of(sensors, limit, unit) : "";
    return value.empty() || bound.empty() ? std::move(value) : sprint("{} ({} {})", value, words, bound);
  };
  std::vector<std::string> parts{
      range_of(sensors, Metric::SensorFanRpm, " RPM"), range_of(sensors, Metric::SensorFanSpeed, "%", 100),
      and_limit(range_of(sensors, Metric::SensorTemperature, " °C"), Metric::SensorTemperatureLimit, " °C", "limit"),
      range_of(sensors, Metric::SensorHeadroom, " °C of headroom"),
      and_limit(range_of(sensors, Metric::SensorPower, " W"), Metric::SensorPowerLimit, " W", "of")};
  if (sensors.size() == 1 && sensors[0]->value(Metric::SensorThrottled) > 0.0)
    parts.push_back(sprint("throttled: {}", sensors[0]->entity->detail("throttle_reasons")));
  std::erase(parts, "");
  return join(parts, ", ");
}

Cell health_of(const Observation& sensor) {
  const auto health = sensor.value(Metric::SensorHealth);
  if (!health) return {"n/a", Tone::Faint};
  if (*health >= kSensorCritical) return {"critical", Tone::Critical};
  return *health >= kSensorWarning ? Cell{"warning", Tone::Warning} : Cell{"ok", Tone::Good};
}

std::string name_with_gpu(const Entity& sensor, const SensorList& list) {
  const auto gpu = std::ranges::find(list.gpus, sensor.gpu, [](const EntityPtr& any) { return any->id; });
  return gpu == list.gpus.end() ? sensor.name : sprint("{} ({})", sensor.name, gpu_label(**gpu));
}

Cell count_of(const Sensors& sensors) {
  const auto count = [&](auto test) {
    return std::ranges::count_if(sensors,
                                 [&](const Observation* one) { return test(one->value(Metric::SensorHealth)); });
  };
  const auto well = count([](std::optional<double> health) { return below(health, kSensorWarning); });
  const auto ill = count([](std::optional<double> health) { return at_least(health, kSensorWarning); });
  if (ill > 0) return {sprint("{} of {} not ok", ill, sensors.size()), Tone::Warning};
  if (well == 0) return {sprint("{} with no status", sensors.size()), Tone::Faint};
  return {well == std::ssize(sensors) ? sprint("{} ok", well)
                                      : sprint("{} ok, {} with no status", well, std::ssize(sensors) - well)};
}

std::string page_of(const Rows& rows, const os::Display& display) {
  Page page(display);
  if (rows.size() > 1) page.table(rows);
  return page.text();
}

}  // namespace

SensorList sensors_of(const Sample& sample) {
  SensorList list;
  for (const Observation& observation : sample.observations) {
    if (observation.entity->kind == EntityKind::Sensor) list.sensors.push_back(observation);
    if (observation.entity->kind == EntityKind::Gpu) list.gpus.push_back(observation.entity);
  }
  return sorted(std::move(list));
}

SensorList sensors_of(const diagnose::Run& run) {
  SensorList list;
  for (const diagnose::GpuRun& gpu : run.gpus) list.gpus.push_back(gpu.whole.gpu);
  for (const auto& [id, window] : run.sensors) {
    Observation& sensor = list.sensors.emplace_back(Observation{window.gpu});
    for (const MetricInfo& metric : all_metrics()) {
      if (const auto value = window.metrics.last(metric.id)) sensor.add(metric.id, *value, window.end);
    }
  }
  return sorted(std::move(list));
}

std::string sensors_summary(const SensorList& list, const os::Display& display) {
  constexpr std::array kTitles{"Fans",  "Supplies",     "Inlet",          "GPUs",
                               "Power", "Thermometers", "Leak detectors", "Others"};
  static_assert(kTitles.size() == kRoleNames.size());
  Rows rows{{{"BMC", Tone::Faint}, {"HEALTH", Tone::Faint}, {"READINGS", Tone::Faint}}};
  std::map<SensorRole, Sensors> by_role;
  for (const Observation& sensor : list.sensors) by_role[role_of(*sensor.entity)].push_back(&sensor);
  for (const auto& [role, sensors] : by_role) {
    rows.push_back({{kTitles[static_cast<size_t>(role)]}, count_of(sensors), {readings_of(sensors)}});
    for (const Observation* sensor : sensors) {
      if (sensor->value(Metric::SensorHealth) > 0.0 || sensor->value(Metric::SensorThrottled) > 0.0)
        rows.push_back(
            {{sprint("  {}", name_with_gpu(*sensor->entity, list))}, health_of(*sensor), {readings_of({sensor})}});
    }
  }
  return page_of(rows, display);
}

std::string sensors_table(const SensorList& list, const os::Display& display) {
  Rows rows{{{"ROLE", Tone::Faint}, {"SENSOR", Tone::Faint}, {"HEALTH", Tone::Faint}, {"READINGS", Tone::Faint}}};
  for (const Observation& sensor : list.sensors) {
    rows.push_back({{std::string(name_of(role_of(*sensor.entity)))},
                    {name_with_gpu(*sensor.entity, list)},
                    health_of(sensor),
                    {readings_of({&sensor})}});
  }
  return page_of(rows, display);
}

}  // namespace gpuwhy::view
