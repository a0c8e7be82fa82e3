#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "model/entity.h"

// What a sensor is. It is kept by name among the entity's details, so recordings hold it.
namespace gpuwhy::inline model {

enum class SensorRole : uint8_t {
  Fan,
  Supply,
  Inlet,    // the air as it enters the machine
  Gpu,      // a whole GPU, or one of its thermometers
  Chassis,  // the power of the whole machine, or of a tray
  Temperature,
  Leak,  // a detector of coolant
  Unknown
};

inline constexpr std::string_view kRoleDetail = "role";
inline constexpr std::array<std::string_view, 8> kRoleNames{"fan",     "supply",      "inlet", "gpu",
                                                            "chassis", "temperature", "leak",  "unknown"};

// The values of sensor_health.
inline constexpr double kSensorWarning = 1;
inline constexpr double kSensorCritical = 2;

inline std::string_view name_of(SensorRole role) { return kRoleNames[static_cast<size_t>(role)]; }

inline SensorRole role_of(const Entity& sensor) {
  const auto* found = std::ranges::find(kRoleNames, sensor.detail(kRoleDetail));
  return found == kRoleNames.end() ? SensorRole::Unknown : static_cast<SensorRole>(found - kRoleNames.begin());
}

// `key` tells it from the other sensors of that host.
inline Entity sensor_entity(const std::string& host, std::string_view key, std::string name, SensorRole role) {
  Entity sensor{.kind = EntityKind::Sensor, .id = "sensor:", .host = host, .name = std::move(name)};
  sensor.id.append(host).append(1, ':').append(key);
  sensor.details.emplace_back(kRoleDetail, name_of(role));
  return sensor;
}

}  // namespace gpuwhy::inline model
