#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuwhy::inline base {

// A JSON value to be written. Members keep the order in which they were added. The library, nlohmann-json, stays
// behind this class because it is slow to compile.
//
//   Json::object({{"name", gpu.name}, {"watts", Json::rounded(watts, 1)}, {"notes", notes}}).line()
class Json {
 public:
  struct Member;

  Json(std::nullptr_t);
  Json(double number);  // a whole number is written as an integer, and NaN and the infinities as null
  template <std::integral T>
  Json(T value) : Json(std::same_as<T, bool> ? boolean(value != T{}) : integer(static_cast<int64_t>(value))) {}

  // Text is made printable(), and so are keys.
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(const std::vector<std::string>& texts);

  Json(Json&& other) noexcept;
  Json& operator=(Json&& other) noexcept;
  ~Json();

  // An object leaves out a member with this value. Anywhere else it is null.
  static Json omitted();

  // Without the noise of floating point. Omitted if there is no number.
  static Json rounded(std::optional<double> number, int decimals = 6);

  static Json text_or_null(std::string_view text);

  template <typename T>
  static Json or_null(const std::optional<T>& value) {
    return value ? Json(*value) : Json(nullptr);
  }

  // Keeps line ends and other control characters, as escapes. Broken UTF-8 still becomes U+FFFD.
  static Json multiline(std::string_view text);

  static Json object(std::initializer_list<Member> members = {});
  static Json array();

  // Of `to_json(item)` for each item.
  template <typename Range, typename ToJson>
  static Json array(const Range& items, ToJson to_json) {
    Json list = array();
    for (const auto& item : items) list.push(std::invoke(to_json, item));
    return list;
  }

  // For an object. A key that is already there keeps its place.
  void set(std::string_view key, Json value);
  void set(std::initializer_list<Member> members);

  // For an array.
  void push(Json value);

  bool operator==(const Json& other) const;

  std::string compact() const;
  std::string line() const;      // compact, with a line end
  std::string indented() const;  // by two spaces, with a line end

 private:
  struct Value;

  explicit Json(std::unique_ptr<Value> value);
  static Json boolean(bool value);
  static Json integer(int64_t value);

  std::unique_ptr<Value> value_;  // none if omitted
};

struct Json::Member {
  std::string_view key;
  mutable Json value;  // so that it can be moved out of an initializer list
};

}  // namespace gpuwhy::inline base
