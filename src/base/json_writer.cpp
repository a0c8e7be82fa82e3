#include "base/json_writer.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/safe_text.h"

namespace gpuwhy::inline base {

struct Json::Value {
  using Tree = nlohmann::ordered_json;

  static Json of(Tree tree) { return Json(std::make_unique<Value>(Value{std::move(tree)})); }

  static const Tree& in(const Json& json) {
    static const Tree null;
    return json.value_ ? json.value_->tree : null;
  }

  static std::string dump(const Json& json, int indent) {
    return in(json).dump(indent, ' ', false, Tree::error_handler_t::replace);
  }

  Tree tree;
};

Json::Json(std::unique_ptr<Value> value) : value_(std::move(value)) {}
Json::Json(std::nullptr_t) : Json(Value::of(nullptr)) {}
Json::Json(double number)
    : Json(number == std::round(number) && std::abs(number) < 0x1p53 ? integer(static_cast<int64_t>(number))
                                                                     : Value::of(number)) {}
Json::Json(std::string_view text) : Json(Value::of(printable(text))) {}
Json::Json(const std::vector<std::string>& texts) : Json(array(texts, std::identity())) {}

Json::Json(Json&& other) noexcept = default;
Json& Json::operator=(Json&& other) noexcept = default;
Json::~Json() = default;

Json Json::boolean(bool value) { return Value::of(value); }
Json Json::integer(int64_t value) { return Value::of(value); }
Json Json::omitted() { return Json(std::unique_ptr<Value>()); }

Json Json::rounded(std::optional<double> number, int decimals) {
  if (!number) return omitted();
  const double scale = std::pow(10.0, decimals);
  return std::round(*number * scale) / scale;
}

Json Json::text_or_null(std::string_view text) { return text.empty() ? Json(nullptr) : Json(text); }
Json Json::multiline(std::string_view text) { return Value::of(std::string(text)); }
Json Json::array() { return Value::of(Value::Tree::value_t::array); }

Json Json::object(std::initializer_list<Member> members) {
  Json json = Value::of(Value::Tree::value_t::object);
  // The library keeps members in a vector which, to grow, copies them with all that they hold.
  json.value_->tree.get_ref<Value::Tree::object_t&>().reserve(members.size());
  json.set(members);
  return json;
}

void Json::set(std::string_view key, Json value) {
  if (value.value_) value_->tree[printable(key)] = std::move(value.value_->tree);
}

void Json::set(std::initializer_list<Member> members) {
  for (const Member& member : members) set(member.key, std::move(member.value));
}

void Json::push(Json value) { value_->tree.push_back(value.value_ ? std::move(value.value_->tree) : Value::Tree()); }

bool Json::operator==(const Json& other) const { return Value::in(*this) == Value::in(other); }

std::string Json::compact() const { return Value::dump(*this, -1); }
std::string Json::line() const { return compact() + '\n'; }
std::string Json::indented() const { return Value::dump(*this, 2) + '\n'; }

}  // namespace gpuwhy::inline base
