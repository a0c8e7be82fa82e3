// Prometheus remote write 1.0. The series are those that a scrape of /metrics would store.

#include <snappy.h>

#include <algorithm>
#include <bit>
#include <map>
#include <protozero/pbf_writer.hpp>
#include <set>

#include "base/safe_text.h"
#include "base/text.h"
#include "publish/push/http_receiver.h"
#include "publish/push/protocol.h"

namespace gpuwhy::publish::push {
namespace {

using protozero::pbf_writer;
using SortedLabels = std::map<std::string, std::string>;

enum Field : uint32_t { kSeries = 1, kLabel = 1, kSample = 2, kName = 1, kText = 2, kValue = 1, kMilliseconds = 2 };

// The NaN that ends a series.
constexpr uint64_t kStaleBits = 0x7ff0000000000002;
constexpr size_t kMostSeriesInMessage = 2000;

// The start of a TimeSeries message, which also tells one series from another.
std::string encoded_labels(const std::string& name, const Labels& own, SortedLabels labels) {
  labels["__name__"] = name;
  for (auto [key, value] : own) {
    while (labels.contains(key)) key.insert(0, "exported_");
    labels[key] = value;
  }
  std::string bytes;
  pbf_writer series(bytes);
  for (const auto& [key, value] : labels) {
    if (value.empty()) continue;
    pbf_writer label(series, kLabel);
    label.add_string(kName, key);
    label.add_string(kText, value);
  }
  return bytes;
}

class Batches {
 public:
  void add(std::string series, uint64_t value_bits, int64_t milliseconds) {
    pbf_writer writer(series);
    pbf_writer sample(writer, kSample);
    sample.add_fixed64(kValue, value_bits);
    sample.add_int64(kMilliseconds, milliseconds);
    sample.commit();
    pbf_writer(request_).add_message(kSeries, series);
    if (++count_ % kMostSeriesInMessage == 0) cut();
  }

  // Ends the message under way.
  void cut() {
    if (!request_.empty()) snappy::Compress(request_.data(), request_.size(), &messages_.emplace_back());
    request_.clear();
  }

  Messages finish() {
    cut();
    return std::move(messages_);
  }

 private:
  std::string request_;
  size_t count_ = 0;
  Messages messages_;
};

class Encoder {
 public:
  explicit Encoder(SortedLabels labels) : labels_(std::move(labels)) {}

  Messages operator()(const Publication& publication, Turn turn) {
    if (turn == Turn::Between) return {};
    const int64_t now = publication.time.time_since_epoch() / 1ms;
    Batches batches;
    // A receiver refuses a second value for one moment.
    if (std::exchange(sent_at_, now) != now) add_values(publication, batches);
    if (turn == Turn::Shutdown) {
      batches.cut();
      for (const std::string& series : std::exchange(live_, {})) batches.add(series, kStaleBits, now + 1);
    }
    return batches.finish();
  }

 private:
  void add_values(const Publication& publication, Batches& batches) {
    SortedLabels common = labels_;
    common.try_emplace("job", "gpuwhy");
    common.try_emplace("instance", printable(publication.host));
    const std::set<std::string> before = std::exchange(live_, {});
    for (const Family& family : publication.families()) {
      for (const Point& point : family.points) {
        const auto [series, is_new] = live_.insert(encoded_labels(family.name, point.labels.all(), common));
        if (is_new) batches.add(*series, std::bit_cast<uint64_t>(point.value), sent_at_);
      }
    }
    for (const std::string& series : before) {
      if (!live_.contains(series)) batches.add(series, kStaleBits, sent_at_);
    }
  }

  SortedLabels labels_;
  std::set<std::string> live_;
  int64_t sent_at_ = -1;  // milliseconds
};

bool is_label_name(std::string_view name) {
  const auto fits = [](char c) { return is_letter(c) || is_digit(c) || c == '_'; };
  return !name.empty() && !is_digit(name[0]) && !name.starts_with("__") && std::ranges::all_of(name, fits);
}

bool is_passing(long status) { return status == 429 || status / 100 == 5; }

}  // namespace

Result<Protocol> open_remote_write(const PushSettings& settings, std::string_view version) {
  SortedLabels labels;
  for (const auto& [name, value] : settings.labels) {
    if (!is_label_name(name)) return fail("'{}' cannot be the name of a Prometheus label", printable(name));
    labels[name] = printable(value);
  }
  net::HttpRequest request{.url = settings.address, .timeout = 30s, .headers = settings.headers};
  request.ca_file = settings.ca_file;
  request.headers.emplace_back("Content-Encoding: snappy");
  request.headers.emplace_back("X-Prometheus-Remote-Write-Version: 0.1.0");
  const auto receiver = HttpReceiver::open(std::move(request), version);
  if (!receiver) return fail(receiver.error());
  const auto send = [to = *receiver](const std::string& message, const std::atomic<bool>& stopping) {
    return attempt_from(to.post(message, stopping), is_passing);
  };
  return Protocol{15s, {{"remote-write " + receiver->name(), Encoder(std::move(labels)), send}}};
}

}  // namespace gpuwhy::publish::push
