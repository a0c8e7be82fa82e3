#include "collect/redfish/document.h"

#include <nlohmann/json.hpp>

namespace gpuwhy::collect::redfish {
namespace {

using Json = nlohmann::json;

constexpr size_t kLargestDocument = size_t{4} << 20;

const Json& json_of(const std::shared_ptr<const void>& node) {
  static const Json null;
  return node ? *static_cast<const Json*>(node.get()) : null;
}

}  // namespace

std::optional<Document> Document::parse(std::string_view json) {
  if (json.size() > kLargestDocument) return std::nullopt;
  auto root = std::make_shared<const Json>(Json::parse(json, nullptr, false));
  if (!root->is_object()) return std::nullopt;
  Document document;
  document.node_ = std::move(root);
  return document;
}

Document Document::operator[](const char* key) const {
  const Json& json = json_of(node_);
  const auto found = json.find(key);
  Document part;
  if (found != json.end() && !found->is_null()) part.node_ = {node_, &*found};
  return part;
}

std::optional<double> Document::number() const {
  const Json& json = json_of(node_);
  return json.is_number() ? std::optional(json.get<double>()) : std::nullopt;
}

std::string Document::text() const {
  const Json& json = json_of(node_);
  return json.is_string() ? json.get<std::string>() : "";
}

bool Document::is_list() const { return json_of(node_).is_array(); }

std::vector<Document> Document::items() const {
  std::vector<Document> items;
  if (!is_list()) return items;
  for (const Json& item : json_of(node_)) items.emplace_back().node_ = {node_, &item};
  return items;
}

}  // namespace gpuwhy::collect::redfish
