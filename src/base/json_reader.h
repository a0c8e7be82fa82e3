#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

// The library, nlohmann-json, stays behind this header because it is slow to compile.
namespace gpuwhy::inline base {

// A JSON value that was read. Whatever is missing, null or of the wrong type reads as nothing, and nothing throws.
struct JsonItem {
  enum class Kind : uint8_t { Null, Boolean, Number, String, Array, Object };

  Kind kind = Kind::Null;
  std::string key;              // if it is a member of an object
  std::string text;             // a string's, or a number or a boolean as written
  std::vector<JsonItem> items;  // of an object or an array, in the order written

  // The first member of that name, or a null.
  const JsonItem& operator[](std::string_view name) const;

  bool is_null() const { return kind == Kind::Null; }
  bool is_array() const { return kind == Kind::Array; }
  bool is_object() const { return kind == Kind::Object; }

  // Of a number, or of a string that holds one: tools write numbers as either.
  std::optional<double> number(double scale = 1) const;

  // Each only of its own kind.
  std::optional<bool> as_bool() const;
  std::optional<double> as_number() const;
  std::string as_string() const;
  std::span<const JsonItem> as_array() const;

  // The strings in an array.
  std::vector<std::string> as_strings() const;
};

enum class JsonComments : uint8_t { Refused, Allowed };

// Fails on more than 128 levels or half a million values, which bounds the stack and the memory that a document takes.
Result<JsonItem> parse_json(std::string_view text, JsonComments comments = JsonComments::Refused);

// Takes a document piece by piece, where a tree would be too large or too slow. Strings may be moved from.
class JsonHandler {
 public:
  virtual ~JsonHandler() = default;

  // `depth` counts the arrays and objects that enclose the piece: it is 1 for the members of the document itself.
  virtual void key(std::string& name, size_t depth) = 0;
  virtual void string(std::string& text, size_t depth) = 0;
  virtual void number(double /*value*/, std::string_view /*as_written*/) {}
  virtual void boolean(bool /*value*/) {}
  virtual void null() {}
  virtual void open(JsonItem::Kind /*array_or_object*/) {}
  virtual void close() {}
};

// On failure, the handler has had all that comes before the flaw.
Result<> stream_json(std::string_view text, JsonHandler& handler);

}  // namespace gpuwhy::inline base
