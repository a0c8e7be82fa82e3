#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "base/result.h"

// The JSON of Prometheus's HTTP API, read as it arrives. Only one series is held at a time.
namespace gpuwhy::ingest {

struct StoredSeries {
  std::vector<std::pair<std::string, std::string>> labels;
  std::vector<std::pair<double, double>> points;  // Unix seconds and a value; NaN and the infinities are left out

  // Empty if it has none of that name.
  std::string_view label(std::string_view name) const;
};

// What a reply has besides its series.
struct ReplyEnvelope {
  std::string error;                  // empty on success
  std::vector<std::string> warnings;  // that it is partial, among others
  std::vector<std::string> names;     // if its data is a list of texts
};

class ReplyReader {
 public:
  using Sink = std::function<void(const StoredSeries&)>;

  explicit ReplyReader(Sink sink) : sink_(std::move(sink)) {}

  // False once the reply has proved unreadable.
  bool add(std::string_view bytes);

  Result<ReplyEnvelope> finish() const;

  // For a message about a reply that is not the API's.
  const std::string& text_besides_series() const { return envelope_; }

 private:
  bool take_series();

  Sink sink_;
  std::string envelope_;  // with a 0 in the place of each list of series
  std::string series_;
  std::string nesting_;  // the brackets that are open
  size_t series_depth_ = 0;
  bool in_text_ = false;
  bool escaped_ = false;
  bool broken_ = false;
};

}  // namespace gpuwhy::ingest
