#include "ingest/prometheus/prometheus_reply.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace gpuwhy::ingest {
namespace {

using Json = nlohmann::json;

constexpr size_t kLargestPart = size_t{64} << 20;
constexpr size_t kDeepestNesting = 16;

// Takes {"metric": {labels}, "values": [[time, "value"], ...]}, the same with one "value", or the bare labels.
class SeriesBuilder final : public nlohmann::json_sax<Json> {
 public:
  StoredSeries series;

  bool key(std::string& name) override {
    (depth_ == 1 ? part_ : label_) = std::move(name);
    return true;
  }
  bool string(std::string& text) override {
    if (depth_ == 1 || part_ == "metric") {
      series.labels.emplace_back(depth_ == 1 ? part_ : label_, std::move(text));
    } else if (const auto value = parse_number(text); value && part_.starts_with("value")) {
      series.points.emplace_back(time_, *value);
    }
    return true;
  }
  bool number_float(double number, const std::string& /*text*/) override {
    time_ = number;
    return true;
  }
  bool number_integer(int64_t number) override { return number_float(static_cast<double>(number), {}); }
  bool number_unsigned(uint64_t number) override { return number_float(static_cast<double>(number), {}); }
  bool start_object(size_t /*size*/) override { return ++depth_ > 0; }
  bool start_array(size_t /*size*/) override { return ++depth_ > 0; }
  bool end_object() override { return --depth_ >= 0; }
  bool end_array() override { return --depth_ >= 0; }
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool binary(Json::binary_t& /*value*/) override { return false; }
  bool parse_error(size_t /*at*/, const std::string& /*token*/, const Json::exception& /*problem*/) override {
    return false;
  }

 private:
  int depth_ = 0;
  std::string part_;
  std::string label_;
  double time_ = 0;
};

std::vector<std::string> texts_in(const Json& root, const char* key) {
  std::vector<std::string> texts;
  const auto list = root.find(key);
  if (list == root.end() || !list->is_array()) return texts;
  for (const Json& item : *list) {
    if (item.is_string()) texts.push_back(item.get<std::string>());
  }
  return texts;
}

}  // namespace

std::string_view StoredSeries::label(std::string_view name) const {
  const auto found = std::ranges::find_if(labels, [&](const auto& entry) { return entry.first == name; });
  return found == labels.end() ? std::string_view() : found->second;
}

// A series is any object in a list.
bool ReplyReader::add(std::string_view bytes) {
  for (size_t i = 0; i < bytes.size() && !broken_; ++i) {
    const char c = bytes[i];
    if (!in_text_ && c == '{' && series_depth_ == 0 && nesting_.ends_with('[')) series_depth_ = nesting_.size();
    (series_depth_ > 0 ? series_ : envelope_) += c;
    if (in_text_) {
      in_text_ = escaped_ || c != '"';
      escaped_ = !escaped_ && c == '\\';
    } else if (c == '"') {
      in_text_ = true;
    } else if (c == '{' || c == '[') {
      nesting_ += c;
      broken_ = nesting_.size() > kDeepestNesting;
    } else if ((c == '}' || c == ']') && !nesting_.empty()) {
      nesting_.pop_back();
      broken_ = series_depth_ > 0 && nesting_.size() == series_depth_ && !take_series();
    }
  }
  broken_ = broken_ || std::max(series_.size(), envelope_.size()) > kLargestPart;
  return !broken_;
}

bool ReplyReader::take_series() {
  SeriesBuilder builder;
  if (!Json::sax_parse(series_, &builder)) return false;
  sink_(builder.series);
  series_.clear();
  series_depth_ = 0;
  envelope_ += '0';
  return true;
}

Result<ReplyEnvelope> ReplyReader::finish() const {
  const Json root = broken_ ? Json() : Json::parse(envelope_, nullptr, false);
  if (!root.is_object() || !root.contains("status")) return fail("its answer is cut short, or is not Prometheus's");
  ReplyEnvelope envelope{.warnings = texts_in(root, "warnings"), .names = texts_in(root, "data")};
  if (root.contains("isPartial") && root["isPartial"] == true)
    envelope.warnings.emplace_back("some of its storage nodes did not answer");
  if (root["status"] != "success")
    envelope.error = root.contains("error") && root["error"].is_string() ? root["error"].get<std::string>() : "failed";
  return envelope;
}

}  // namespace gpuwhy::ingest
