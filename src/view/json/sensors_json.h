#pragma once

#include "model/sensor.h"
#include "view/json/json_parts.h"
#include "view/text/sensors_text.h"

namespace gpuwhy::view::json_parts {

// Left out where no BMC was read.
inline void put_sensors(Json& root, const SensorList& list) {
  for (const Observation& observation : list.sensors) {
    const Entity& entity = *observation.entity;
    Json sensor{{"id", printable(entity.id)},
                {"host", text_or_null(entity.host)},
                {"name", printable(entity.name)},
                {"role", name_of(role_of(entity))},
                {"gpu", text_or_null(entity.gpu)}};
    sensor["metrics"] = sensor["details"] = Json::object();
    for (const Reading& reading : observation.readings) {
      if (reading.present()) sensor["metrics"][info(reading.metric).name] = number(reading.value);
    }
    for (const auto& [name, text] : entity.details) {
      if (name != kRoleDetail) sensor["details"][printable(name)] = printable(text);
    }
    root["sensors"].push_back(std::move(sensor));
  }
}

}  // namespace gpuwhy::view::json_parts
