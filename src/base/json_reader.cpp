#include "base/json_reader.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/text.h"

namespace gpuwhy::inline base {
namespace {

constexpr size_t kDeepestJson = 128;
constexpr size_t kMostJsonValues = 500'000;

// The library's SAX interface. Its parser does not recurse.
class SaxAdapter {
 public:
  SaxAdapter(JsonHandler& handler, size_t most_values) : handler_(handler), most_values_(most_values) {}

  const std::string& problem() const { return problem_; }

  bool null() {
    handler_.null();
    return count_value();
  }
  bool boolean(bool value) {
    handler_.boolean(value);
    return count_value();
  }
  bool number_integer(int64_t value) { return integer(value); }
  bool number_unsigned(uint64_t value) { return integer(value); }
  bool number_float(double value, std::string_view text) {
    handler_.number(value, text);
    return count_value();
  }
  bool string(std::string& text) {
    handler_.string(text, depth_);
    return count_value();
  }
  bool key(std::string& name) {
    handler_.key(name, depth_);
    return true;
  }
  bool start_object(size_t /*size*/) { return open(JsonItem::Kind::Object); }
  bool start_array(size_t /*size*/) { return open(JsonItem::Kind::Array); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  static bool binary(nlohmann::json::binary_t& /*bytes*/) { return false; }

  // The message starts with the library's own code: "[json.exception.parse_error.101] ".
  bool parse_error(size_t /*at*/, const std::string& /*token*/, const nlohmann::json::exception& why) {
    const std::string_view message = why.what();
    return refuse(std::string(message.substr(message.find("] ") + 2)));
  }

 private:
  template <typename T>
  bool integer(T value) {
    std::array<char, 24> digits{};
    const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr;
    return number_float(static_cast<double>(value), {digits.data(), end});
  }

  bool open(JsonItem::Kind kind) {
    if (++depth_ > kDeepestJson) return refuse(sprint("it is nested more than {} deep", kDeepestJson));
    handler_.open(kind);
    return count_value();
  }

  bool close() {
    --depth_;
    handler_.close();
    return true;
  }

  bool count_value() { return ++values_ <= most_values_ || refuse(sprint("it has more than {} values", most_values_)); }

  bool refuse(std::string problem) {
    problem_ = std::move(problem);
    return false;
  }

  JsonHandler& handler_;
  size_t most_values_;
  size_t values_ = 0;
  size_t depth_ = 0;
  std::string problem_;
};

class TreeBuilder final : public JsonHandler {
 public:
  // Copied, not moved: the library reuses its buffer for the next string.
  void key(std::string& name, size_t /*depth*/) override {
    constexpr size_t kUsualMembers = 4;
    std::vector<JsonItem>& members = open_.back()->items;
    if (members.empty()) members.reserve(kUsualMembers);
    members.emplace_back().key = name;
  }
  void string(std::string& text, size_t /*depth*/) override { add(JsonItem::Kind::String).text = text; }
  void number(double /*value*/, std::string_view as_written) override { add(JsonItem::Kind::Number).text = as_written; }
  void boolean(bool value) override { add(JsonItem::Kind::Boolean).text = value ? "true" : "false"; }
  void null() override { add(JsonItem::Kind::Null); }
  void open(JsonItem::Kind kind) override { open_.push_back(&add(kind)); }
  void close() override { open_.pop_back(); }

  JsonItem take_document() { return std::move(document_); }

 private:
  // An object's member is already there, with its key.
  JsonItem& add(JsonItem::Kind kind) {
    JsonItem& item = open_.empty()               ? document_
                     : open_.back()->is_object() ? open_.back()->items.back()
                                                 : open_.back()->items.emplace_back();
    item.kind = kind;
    return item;
  }

  JsonItem document_;
  std::vector<JsonItem*> open_;  // only the last gains items, so the pointers stay valid
};

Result<> run_parser(std::string_view text, JsonHandler& handler, size_t most_values, JsonComments comments) {
  SaxAdapter adapter(handler, most_values);
  if (nlohmann::json::sax_parse(text, &adapter, nlohmann::json::input_format_t::json, true,
                                comments == JsonComments::Allowed))
    return {};
  return fail(Error{adapter.problem()});
}

}  // namespace

const JsonItem& JsonItem::operator[](std::string_view name) const {
  static const JsonItem missing;
  const auto found = std::ranges::find(items, name, &JsonItem::key);
  return found == items.end() ? missing : *found;
}

std::optional<double> JsonItem::number(double scale) const {
  const auto value = parse_number(text);
  return value ? std::optional(*value * scale) : std::nullopt;
}

std::optional<bool> JsonItem::as_bool() const {
  return kind == Kind::Boolean ? std::optional(text == "true") : std::nullopt;
}

std::optional<double> JsonItem::as_number() const { return kind == Kind::Number ? number() : std::nullopt; }
std::string JsonItem::as_string() const { return kind == Kind::String ? text : ""; }
std::span<const JsonItem> JsonItem::as_array() const { return {items.data(), is_array() ? items.size() : 0}; }

std::vector<std::string> JsonItem::as_strings() const {
  std::vector<std::string> strings;
  for (const JsonItem& item : as_array()) {
    if (item.kind == Kind::String) strings.push_back(item.text);
  }
  return strings;
}

Result<JsonItem> parse_json(std::string_view text, JsonComments comments) {
  TreeBuilder tree;
  if (const auto parsed = run_parser(text, tree, kMostJsonValues, comments); !parsed) return fail(parsed.error());
  return tree.take_document();
}

Result<> stream_json(std::string_view text, JsonHandler& handler) {
  return run_parser(text, handler, SIZE_MAX, JsonComments::Refused);
}

}  // namespace gpuwhy::inline base
