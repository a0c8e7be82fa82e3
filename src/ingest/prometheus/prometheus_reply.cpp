#include "ingest/prometheus/prometheus_reply.h"

#include <algorithm>

#include "base/json_reader.h"
#include "base/text.h"

namespace gpuwhy::ingest {
namespace {

constexpr size_t kLargestPart = size_t{64} << 20;
constexpr size_t kDeepestNesting = 16;

// Takes {"metric": {labels}, "values": [[time, "value"], ...]}, the same with one "value", or the bare labels.
class SeriesBuilder final : public JsonHandler {
 public:
  StoredSeries series;

  void key(std::string& name, size_t depth) override { (depth == 1 ? part_ : label_) = std::move(name); }
  void string(std::string& text, size_t depth) override {
    if (depth == 1 || part_ == "metric") {
      series.labels.emplace_back(depth == 1 ? part_ : label_, std::move(text));
    } else if (const auto value = parse_number(text); value && part_.starts_with("value")) {
      series.points.emplace_back(time_, *value);
    }
  }
  void number(double value, std::string_view /*as_written*/) override { time_ = value; }

 private:
  std::string part_;
  std::string label_;
  double time_ = 0;
};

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
  if (!stream_json(series_, builder)) return false;
  sink_(builder.series);
  series_.clear();
  series_depth_ = 0;
  envelope_.resize(envelope_.find_last_not_of(" \t\r\n") + 1);
  if (envelope_.ends_with(',')) {
    envelope_.pop_back();
  } else {
    envelope_ += '0';
  }
  return true;
}

Result<ReplyEnvelope> ReplyReader::finish() const {
  const JsonItem root = broken_ ? JsonItem{} : parse_json(envelope_).value_or(JsonItem{});
  if (root["status"].is_null()) return fail("its answer is cut short, or is not Prometheus's");
  ReplyEnvelope envelope{.warnings = root["warnings"].as_strings(), .names = root["data"].as_strings()};
  if (root["isPartial"].as_bool() == true) envelope.warnings.emplace_back("some of its storage nodes did not answer");
  if (root["status"].text != "success")
    envelope.error = root["error"].as_string().empty() ? "failed" : root["error"].text;
  return envelope;
}

}  // namespace gpuwhy::ingest
