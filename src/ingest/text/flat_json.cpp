#include "ingest/text/flat_json.h"

#include <nlohmann/json.hpp>

namespace gpuwhy::ingest {

std::optional<FlatJson> parse_flat_json(std::string_view text) {
  constexpr size_t kLongest = size_t{1} << 16;
  if (text.size() > kLongest) return std::nullopt;
  // Neither parsing nor destruction recurses, so the size is limit enough on the depth.
  const auto object = nlohmann::json::parse(text, nullptr, false);
  if (!object.is_object()) return std::nullopt;
  FlatJson fields;
  for (const auto& [key, value] : object.items()) {
    if (value.is_string()) fields.emplace_back(key, value.get<std::string>());
    if (value.is_number() || value.is_boolean()) fields.emplace_back(key, value.dump());
  }
  return fields;
}

}  // namespace gpuwhy::ingest
