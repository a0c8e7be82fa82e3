#include "view/json/facts_json.h"

namespace gpuwhy::view {
namespace {

struct ToJson {
  Json operator()(std::monostate /*nothing*/) const { return Json::omitted(); }
  Json operator()(double number) const { return Json::rounded(number); }
  Json operator()(const std::string& text) const { return text; }
  Json operator()(const FactValue::Numbers& numbers) const { return Json::array(numbers, *this); }
  Json operator()(const FactValue::Texts& texts) const { return texts; }
};

FactValue value_from(const JsonItem& item) {
  if (const auto number = item.as_number()) return *number;
  if (!item.is_array()) return item.as_string();
  FactValue::Numbers numbers;
  for (const JsonItem& element : item.as_array()) {
    if (const auto number = element.as_number()) numbers.push_back(*number);
  }
  return numbers.empty() ? FactValue(item.as_strings()) : FactValue(std::move(numbers));
}

}  // namespace

Json facts_json(const Facts& facts) {
  Json object = Json::object();
  for (const auto& [fact, value] : facts.all()) object.set(name_of(fact), std::visit(ToJson(), value.value));
  return object;
}

Facts facts_from(const JsonItem& object) {
  Facts facts;
  for (const JsonItem& member : object.items) {
    if (const auto fact = fact_named(member.key)) facts.set(*fact, value_from(member));
  }
  return facts;
}

}  // namespace gpuwhy::view
