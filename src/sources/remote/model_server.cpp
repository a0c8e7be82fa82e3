#include "sources/remote/model_server.h"

#include <set>
#include <span>

#include "base/json_reader.h"
#include "base/text.h"
#include "ingest/servers/server_scrape.h"
#include "net/url.h"
#include "os/clock.h"
#include "os/signals.h"
#include "sources/servers/http_access.h"

namespace gpuwhy::sources {
namespace {

constexpr size_t kMostNotes = 8;

// TensorRT-LLM's comes first, since a GET of its /metrics empties a queue of statistics.
constexpr std::array<std::string_view, 2> kMetricsRoutes{"/prometheus/metrics", "/metrics"};

class ModelServerSource final : public Source {
 public:
  ModelServerSource(std::string name, const SourceOptions& options)
      : name_(std::move(name)),
        options_(options.live),
        stopping_(options.remote.stopping != nullptr ? *options.remote.stopping : never_) {}

  // False if no model server is there.
  bool find(std::string_view url, const net::RemoteOptions& remote) {
    while (url.ends_with('/')) url.remove_suffix(1);
    if (url.ends_with("/v1")) url.remove_suffix(3);  // the URL that its clients are given
    std::span<const std::string_view> routes = kMetricsRoutes;
    if (const auto given = std::ranges::find_if(routes, [&](auto route) { return url.ends_with(route); });
        given != routes.end()) {
      url.remove_suffix(given->size());
      routes = {given, 1};
    }
    const auto parts = net::parse_url(url);
    const auto product = parts ? product_at(url, routes, remote) : std::nullopt;
    if (!product) return false;
    // Servers behind one proxy differ only in their paths.
    const std::string shown = net::url_to_show(url);
    bare_ = make_server(*product, parts->host, shown.substr(shown.find("//") + 2));
    entity_ = share(bare_);
    began_ = os::uptime();
    return true;
  }

  SourceInfo info() const override {
    return {.kind = SourceKind::Live, .name = name_, .pace = options_.interval + kServerPatience};
  }
  void wind_down() override { ended_ = true; }

  Result<std::optional<Sample>> next() override {
    while (told_at_ && !is_over() && os::uptime() < asked_at_ + options_.interval)
      os::sleep_for(std::min<Duration>(asked_at_ + options_.interval - os::uptime(), 200ms));
    if (is_over()) return std::nullopt;
    asked_at_ = os::uptime();
    if (!reader_) reader_ = make_server_reader(product_of(bare_));
    ServerReport report{.server = bare_};
    const Result<> read = reader_->read(access_, report);
    if (is_over()) return std::nullopt;
    // A rate needs two readings, however slowly they come.
    ended_ = told_at_ && options_.length && os::uptime() + options_.interval / 2 >= began_ + *options_.length;
    if (!read) {
      reader_.reset();  // it may come back restarted
      report.notes.push_back("The server could not be read for some of the time: " + as_sentence(read.error().message));
    }
    return sample_of(std::move(report), read.has_value());
  }

 private:
  bool is_over() const { return ended_ || os::stop_requested() || stopping_; }

  // It leaves the access aimed at the route that has the metrics.
  std::optional<ServerProduct> product_at(std::string_view base, std::span<const std::string_view> routes,
                                          const net::RemoteOptions& remote) {
    for (const std::string_view route : routes) {
      access_.aim_at(sprint("{}{}", base, route), remote);
      const auto page = access_.get_metrics();
      if (!page || page->status != 200) continue;
      ingest::ServerScrape scrape;
      for (const std::string_view line : split(page->body, '\n')) {
        if (line.starts_with("DCGM_")) return std::nullopt;  // it is read as an exporter, whatever else it passes on
        if (const auto series = ingest::parse_prometheus_sample(line)) scrape.add(*series);
      }
      if (scrape.product()) return scrape.product();
    }
    const auto models = access_.get("/api/ps");
    if (!models || models->status != 200) return std::nullopt;
    const auto json = parse_json(models->body);
    return json && !(*json)["models"].is_null() ? std::optional(ServerProduct::Ollama) : std::nullopt;
  }

  Sample sample_of(ServerReport report, bool is_up) {
    const Time now = clock_.now();
    Sample sample{now, now - told_at_.value_or(now)};
    told_at_ = now;
    if (is_up && report.server != *entity_) entity_ = share(std::move(report.server));
    Observation& server = sample.observe(entity_);
    server.readings = std::move(report.readings.readings);
    server.add(Metric::ServerUp, is_up ? 1.0 : 0.0, now);
    const auto limit = parse_number(setting_of(*entity_, ServerSetting::MaxRequests));
    if (is_up && limit && !server.value(Metric::ServerRequestLimit))
      server.add(Metric::ServerRequestLimit, *limit * server.value(Metric::ServerEngines).value_or(1), now);
    for (std::string& note : report.notes) {
      if (told_.size() < kMostNotes && told_.insert(note.substr(0, note.find(':'))).second)
        sample.note(std::move(note));
    }
    return sample;
  }

  std::string name_;
  collect::LiveOptions options_;
  const std::atomic<bool> never_ = false;
  const std::atomic<bool>& stopping_;
  os::Clock clock_;
  HttpAccess access_{clock_, "", stopping_};
  Entity bare_;  // with only its address
  EntityPtr entity_;
  std::unique_ptr<ServerReader> reader_;
  Duration began_{};
  Duration asked_at_{};
  std::optional<Time> told_at_;
  std::set<std::string> told_;  // the notes, without their reasons, which may differ each time
  bool ended_ = false;
};

}  // namespace

Result<std::unique_ptr<Source>> open_model_server(const std::string& url, const SourceOptions& options) {
  auto source = std::make_unique<ModelServerSource>(net::url_to_show(url), options);
  if (!source->find(url, options.remote)) return nullptr;
  if (options.selection.since)
    return fail_usage("{} is a model server, which keeps no history. Name the Prometheus that scrapes it",
                      source->info().name);
  return source;
}

}  // namespace gpuwhy::sources
