#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuwhy::collect::redfish {

// A part of a BMC's JSON. Whatever is missing, null or of the wrong type reads as nothing, and nothing throws.
// The JSON library stays behind this class, since it is slow to compile.
class Document {
 public:
  // Nothing unless it is a JSON object.
  static std::optional<Document> parse(std::string_view json);

  explicit operator bool() const { return node_ != nullptr; }
  Document operator[](const char* key) const;

  std::optional<double> number() const;
  std::string text() const;
  std::vector<Document> items() const;
  bool is_list() const;

  // Where it points, if it is a link.
  std::string link() const { return (*this)["@odata.id"].text(); }

 private:
  std::shared_ptr<const void> node_;  // which keeps the whole document alive
};

}  // namespace gpuwhy::collect::redfish
