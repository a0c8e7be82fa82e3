#pragma once

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/safe_text.h"
#include "model/entity.h"
#include "model/source.h"

// What all our JSON has in common. The library is slow to compile, so only the files that write JSON include this.
namespace gpuwhy::view::json_parts {

using Json = nlohmann::ordered_json;

inline constexpr int kSchema = 1;

// Without the noise of floating point, and whole numbers as integers.
inline Json number(double value, int decimals = 6) {
  const double scale = std::pow(10.0, decimals);
  const double rounded = std::round(value * scale) / scale;
  if (rounded == std::round(rounded) && std::abs(rounded) < 0x1p53) return static_cast<int64_t>(rounded);
  return rounded;
}

inline Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(printable(text)); }

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline Json texts(const std::vector<std::string>& list) {
  Json array = Json::array();
  for (const std::string& text : list) array.push_back(printable(text));
  return array;
}

inline Json ids(const std::vector<EntityPtr>& gpus) {
  Json array = Json::array();
  for (const EntityPtr& gpu : gpus) array.push_back(printable(gpu->id));
  return array;
}

// What is not known is left out.
inline void put(Json& object, const char* key, std::optional<double> value, int decimals = 6) {
  if (value) object[key] = number(*value, decimals);
}

inline Json source_json(const SourceInfo& source) { return {{"kind", source.kind}, {"simulated", source.simulated}}; }

inline Json identity(const Entity& gpu) {
  return {{"id", printable(gpu.id)},
          {"host", text_or_null(gpu.host)},
          {"index", or_null(gpu.index)},
          {"uuid", text_or_null(gpu.uuid)},
          {"name", text_or_null(gpu.name)},
          {"vendor", text_or_null(gpu.vendor)},
          {"pci_address", text_or_null(gpu.pci_address)},
          {"driver_version", text_or_null(gpu.driver_version)}};
}

}  // namespace gpuwhy::view::json_parts
