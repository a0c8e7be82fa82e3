#include "sources/remote/dcgm_exporter.h"

#include <mutex>

#include "base/text.h"
#include "ingest/formats.h"
#include "model/stats.h"
#include "os/background.h"
#include "os/clock.h"
#include "os/signals.h"

namespace gpuwhy::sources {
namespace {

// It reads the GPUs every 30 s unless told otherwise, and repeats itself in between. So does an idle GPU.
constexpr Duration kLongestRepeat = 35s;
constexpr Duration kTimeForAScrape = 5s;
constexpr Duration kBorrowEvery = 2s;
constexpr Duration kStaleAfter = 65s;

class Scraper {
 public:
  explicit Scraper(net::Remote remote) : remote_(std::move(remote)) {}

  const std::string& name() const { return remote_.name(); }
  std::vector<std::string> notes() const { return parser_->notes(); }

  // With no observations if the server has none of DCGM's.
  Result<ingest::LogTick> scrape() {
    const auto response = remote_.get(name().ends_with("/metrics") ? "" : "/metrics", kTimeForAScrape);
    if (!response) return fail(response.error());
    if (response->status != 200) return ingest::LogTick{};
    for (const std::string_view text : split(response->body, '\n')) {
      if (auto taken = parser_->take({.text = text, .terminated = true}); !taken) return fail(taken.error());
    }
    if (auto done = parser_->finish(); !done) return fail(done.error());
    ingest::LogTick tick = parser_->ticks.empty() ? ingest::LogTick{} : std::move(parser_->ticks.back());
    parser_->ticks.clear();
    return tick;
  }

 private:
  net::Remote remote_;
  std::unique_ptr<ingest::LogParser> parser_ = ingest::kDcgmExporter.make_parser({});
};

bool are_the_same(const std::vector<Observation>& one, const std::vector<Observation>& other) {
  return std::ranges::equal(one, other, {}, &Observation::readings, &Observation::readings);
}

class ExporterSource final : public Source {
 public:
  ExporterSource(Scraper scraper, ingest::LogTick first, const SourceOptions& options)
      : scraper_(std::move(scraper)), first_(std::move(first)), options_(options) {}

  SourceInfo info() const override {
    return {.kind = SourceKind::Live, .name = scraper_.name(), .pace = kLongestRepeat + kTimeForAScrape};
  }
  std::vector<std::string> notes() const override { return scraper_.notes(); }
  void wind_down() override { ended_ = true; }

  Result<std::optional<Sample>> next() override {
    if (first_) return sample_of(*std::exchange(first_, std::nullopt), {});
    while (!is_over()) {
      os::sleep_for(std::min<Duration>(options_.live.interval, 1s));
      if (os::uptime() < asked_at_ + options_.live.interval) continue;
      asked_at_ = os::uptime();
      auto tick = scraper_.scrape();
      const Duration waited = clock_.now() - told_at_;
      const bool has_readings = tick && !tick->observations.empty();
      if (has_readings && (waited >= kLongestRepeat || !are_the_same(tick->observations, latest_)))
        return sample_of(std::move(*tick), waited);
      if (waited > kStaleAfter)
        return fail(tick ? Error{scraper_.name() + " has stopped giving readings"} : tick.error());
    }
    return std::nullopt;
  }

 private:
  bool is_over() const {
    const auto& length = options_.live.length;
    const std::atomic<bool>* stopping = options_.remote.stopping;
    return ended_ || os::stop_requested() || (stopping != nullptr && *stopping) ||
           (length && os::uptime() >= began_ + *length);
  }

  Sample sample_of(ingest::LogTick tick, Duration span) {
    told_at_ = span > 0s ? told_at_ + span : clock_.now();
    latest_ = tick.observations;
    return ingest::to_sample(std::move(tick), told_at_, span);
  }

  Scraper scraper_;
  std::optional<ingest::LogTick> first_;
  SourceOptions options_;
  os::Clock clock_;
  Duration began_ = os::uptime();
  Duration asked_at_ = os::uptime();
  Time told_at_;
  std::vector<Observation> latest_;
  bool ended_ = false;
};

class WithDcgmCounters final : public WrappedSource {
 public:
  WithDcgmCounters(std::unique_ptr<Source> source, const std::string& url, net::RemoteOptions options)
      : WrappedSource(std::move(source)),
        work_([this, url, remote = std::move(options)](const std::atomic<bool>& stopping) mutable {
          remote.stopping = &stopping;
          const auto done = borrow(url, remote);
          const std::scoped_lock lock(mutex_);
          trouble_ = done ? "" : done.error().message;
          return kBorrowEvery;
        }) {}

  Result<std::optional<Sample>> next() override {
    auto sample = WrappedSource::next();
    if (!sample || !*sample) return sample;
    const std::scoped_lock lock(mutex_);
    if (std::exchange(told_, trouble_) != trouble_ && !trouble_.empty())
      (*sample)->note("No counters from dcgm-exporter: " + as_sentence(trouble_));
    if (!trouble_.empty() || os::uptime() - changed_at_ > kStaleAfter) return sample;
    for (Observation& gpu : (*sample)->observations) {
      if (gpu.entity->kind == EntityKind::Gpu && gpu.health == Health::Ok) add_counters(gpu, (*sample)->time);
    }
    return sample;
  }

 private:
  Result<> borrow(const std::string& url, const net::RemoteOptions& options) {
    if (!scraper_) {
      auto remote = net::Remote::open(url, options);
      if (!remote) return fail(remote.error());
      scraper_.emplace(std::move(*remote));
    }
    auto tick = scraper_->scrape();
    if (!tick) return fail(tick.error());
    if (tick->observations.empty()) return fail("{} gives no GPU's readings", scraper_->name());
    const std::scoped_lock lock(mutex_);
    if (!are_the_same(tick->observations, latest_)) changed_at_ = os::uptime();
    latest_ = std::move(tick->observations);
    return {};
  }

  void add_counters(Observation& gpu, Time time) const {
    using enum Metric;
    const auto theirs = std::ranges::find_if(latest_, [&](const Observation& any) {
      return any.entity->kind == EntityKind::Gpu && !any.entity->uuid.empty() && any.entity->uuid == gpu.entity->uuid;
    });
    // Their means may be half a minute old. Those of an idle GPU would make one that has begun to work look hung.
    if (theirs == latest_.end() || (theirs->value(Utilization) == 0.0 && gpu.value(Utilization) > 0.0 &&
                                    !at_least(theirs->value(DramActive), 0.01)))
      return;
    for (const Metric metric :
         {SmActive, SmOccupancy, TensorActive, DramActive, Fp16Active, Fp32Active, Fp64Active, NvlinkTx, NvlinkRx}) {
      const auto value = theirs->value(metric);
      if (!value || gpu.value(metric)) continue;
      std::erase_if(gpu.readings, [&](const Reading& reading) { return reading.metric == metric; });
      gpu.add(metric, *value, time);
    }
  }

  std::optional<Scraper> scraper_;  // the thread's
  std::mutex mutex_;
  std::vector<Observation> latest_;
  Duration changed_at_{};
  std::string trouble_;
  std::string told_;
  os::RepeatedWork work_;
};

}  // namespace

Result<std::unique_ptr<Source>> open_dcgm_exporter(net::Remote remote, const SourceOptions& options) {
  Scraper scraper(std::move(remote));
  auto first = scraper.scrape();
  if (!first) return fail(first.error());
  if (first->observations.empty()) return nullptr;
  if (options.selection.since)
    return fail_usage("{} is a dcgm-exporter, which keeps no history. Name the Prometheus that scrapes it",
                      scraper.name());
  return std::make_unique<ExporterSource>(std::move(scraper), std::move(*first), options);
}

std::unique_ptr<Source> with_dcgm_counters(std::unique_ptr<Source> source, const std::string& url,
                                           const SourceOptions& options) {
  return std::make_unique<WithDcgmCounters>(std::move(source), url, options.remote);
}

}  // namespace gpuwhy::sources
