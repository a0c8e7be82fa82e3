#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpuwhy::ingest {

using FlatJson = std::vector<std::pair<std::string, std::string>>;

// The keys and values, as text, of a JSON object of at most 64 KiB. Nulls, lists and objects in it are left out.
std::optional<FlatJson> parse_flat_json(std::string_view text);

}  // namespace gpuwhy::ingest
