#include "view/report/json_text.h"

#include <cmath>

#include "base/text.h"
#include "view/json/json.h"

namespace gpuwhy::view::json_text {
namespace {

template <typename T, typename Write>
std::string array_of(const std::vector<T>& items, Write write) {
  std::vector<std::string> values;
  values.reserve(items.size());
  for (const T& item : items) values.push_back(write(item));
  return array(values);
}

}  // namespace

std::string object(std::initializer_list<std::pair<std::string_view, std::string>> members) {
  std::vector<std::string> parts;
  for (const auto& [key, value] : members) {
    if (!value.empty()) parts.push_back(sprint("\"{}\":{}", key, value));
  }
  return sprint("{{{}}}", join(parts, ","));
}

std::string array(const std::vector<std::string>& values) { return sprint("[{}]", join(values, ",")); }

std::string number(std::optional<double> value) {
  return value && std::isfinite(*value) ? sprint("{:.15g}", *value) : "";
}

std::string strings(const std::vector<std::string>& texts) { return array_of(texts, json_string); }

std::string cell(const Cell& words) {
  constexpr std::array kTones{"plain", "strong", "faint", "good", "warning", "critical"};
  return object({{"text", json_string(words.text)}, {"tone", json_string(kTones[static_cast<size_t>(words.tone)])}});
}

std::string rows(const Rows& cells) {
  return array_of(cells, [](const std::vector<Cell>& row) { return array_of(row, cell); });
}

std::string table(const Table& whole) {
  const Table kept = without_empty_columns(whole);
  return object({{"header", strings(kept.header)}, {"rows", rows(kept.rows)}});
}

}  // namespace gpuwhy::view::json_text
