#include "sources/prometheus/survey.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.h"
#include "diagnose/thresholds.h"
#include "ingest/round/logged_values.h"

namespace gpuwhy::sources {
namespace {

// For one query. Prometheus holds 50 million samples at most unless told otherwise, and its users are waiting too.
constexpr size_t kMostGpusAtOnce = 128;
constexpr double kMostSamplesAtOnce = 4e6;
constexpr int kLooksInAStep = 20;

class Surveyor {
 public:
  Surveyor(PrometheusClient& client, const Dialect& dialect, std::span<const std::string> gpus, Fleet& fleet)
      : client_(client), dialect_(dialect), gpus_(gpus), fleet_(fleet), range_(range_of(fleet.steps.length)) {}

  Result<> run() {
    std::vector<std::string> counted = dialect_.anchors;
    if (dialect_.is_ours) counted.emplace_back("gpuwhy_owner_info");
    for (const std::string& name : counted) {
      // Two servers, or two scrape jobs, may each have all of it.
      auto done = each_tile(over_time("count_over_time", name),
                            [](Tile& tile, double count) { tile.scrapes = std::max(tile.scrapes, count); });
      if (!done) return done;
    }
    for (size_t i = 0; i < dialect_.signals.size(); ++i) {
      const Signal& signal = dialect_.signals[i];
      auto done = each_tile(over_time(signal.function(), signal.name, signal.matcher), [&](Tile& tile, double value) {
        tile.values.resize(dialect_.signals.size(), NAN);
        tile.values[i] = std::fmax(tile.values[i], value);
      });
      if (!done) return done;
    }
    return look_for_stillness().and_then([&] { return dialect_.is_ours ? read_findings() : Result<>(); });
  }

 private:
  // Whatever the server sends, another thread's devices are left alone.
  bool is_ours(const FleetDevice* device) const {
    return device != nullptr && std::ranges::binary_search(gpus_, device->key);
  }

  PrometheusClient::Expression over_time(std::string_view function, const std::string& name,
                                         const std::string& matcher = "") const {
    const std::string both = matcher + (matcher.empty() || fleet_.matcher.empty() ? "" : ",") + fleet_.matcher;
    return [=, this](auto gpus) { return sprint("{}({}{})", function, dialect_.selector(name, gpus, both), range_); };
  }

  template <typename Take>
  void each_step(const ingest::StoredSeries& series, const Take& take) const {
    const Steps& steps = fleet_.steps;
    for (const auto& [time, value] : series.points) {
      const double step = std::round((time - to_seconds(steps.end_of(0))) / to_seconds(steps.length));
      if (step >= 0 && step < steps.count) take(static_cast<int>(step), value);
    }
  }

  Result<> ask(const PrometheusClient::Expression& expression, const PrometheusClient::Sink& sink) {
    return client_.aggregate(expression, fleet_.steps, {gpus_, 0, fleet_.steps.count}, sink);
  }

  Result<> each_tile(const PrometheusClient::Expression& expression, const std::function<void(Tile&, double)>& take) {
    return ask(expression, [&](const ingest::StoredSeries& series) {
      const auto [device, owner] = fleet_.place(dialect_, series);
      if (!is_ours(device)) return;
      Tenure& tenure = device->tenures.try_emplace(owner ? owner->id : "", Tenure{owner}).first->second;
      each_step(series, [&](int step, double value) { take(tenure.tiles[step], value); });
    });
  }

  // A mean would hide a hang of ten minutes in a step of an hour. This only chooses whose samples are read.
  Result<> look_for_stillness() {
    const Signal* busy = dialect_.mean_of(Metric::Utilization);
    const Signal* memory = dialect_.mean_of(Metric::MemoryBusy);
    if (memory == nullptr) memory = dialect_.mean_of(Metric::DramActive);
    if (busy == nullptr || memory == nullptr) return {};
    const double step = to_seconds(fleet_.steps.length);
    const double pace = std::ceil(std::max(to_seconds(fleet_.scrape_interval), step / kLooksInAStep));
    const auto expression = [&](auto gpus) {
      return sprint("count_over_time(({} >= {:g} and {} <= {:g})[{}s:{}s])",
                    dialect_.selector(busy->name, gpus, fleet_.matcher), diagnose::threshold::kPinned / busy->scale,
                    dialect_.selector(memory->name, gpus, fleet_.matcher),
                    diagnose::threshold::kSpinMemoryBusy / memory->scale, step, pace);
    };
    return each_tile(expression, [&](Tile& tile, double looks) { tile.still_seconds = looks * pace; });
  }

  Result<> read_findings() {
    return ask(over_time("count_over_time", "gpuwhy_finding"), [&](const ingest::StoredSeries& series) {
      FleetDevice* device = fleet_.place(dialect_, series).first;
      if (!is_ours(device)) return;
      const auto id = finding_named(series.label("id"));
      if (!id) return;  // of a later release
      auto& counts = device->reported[{*id, cause_named(*id, series.label("cause")),
                                       severity_named(series.label("severity")).value_or(Severity::Warning)}];
      each_step(series, [&](int step, double count) { counts[step] = count; });
    });
  }

  PrometheusClient& client_;
  const Dialect& dialect_;
  std::span<const std::string> gpus_;
  Fleet& fleet_;
  std::string range_;
};

// Machines may be scraped at different paces.
double usual_scrapes(const FleetDevice& device, const Fleet& fleet) {
  std::map<int, double> most;
  for (const auto& [owner, tenure] : device.tenures) {
    for (const auto& [step, tile] : tenure.tiles) most[step] = std::max(most[step], tile.scrapes);
  }
  std::vector<double> counts;
  counts.reserve(most.size());
  for (const auto& [step, count] : most) counts.push_back(count);
  return counts.size() >= 5 ? *median(counts) : to_seconds(fleet.steps.length) / to_seconds(fleet.scrape_interval);
}

// Our own metrics name no owner, and some of dcgm-exporter's may not.
void borrow_readings(Tile& tile, const Tile& unowned) {
  tile.values.resize(std::max(tile.values.size(), unowned.values.size()), NAN);
  for (size_t i = 0; i < unowned.values.size(); ++i) {
    if (std::isnan(tile.values[i])) tile.values[i] = unowned.values[i];
  }
  tile.still_seconds = std::max(tile.still_seconds, unowned.still_seconds);
}

// Over part of a step, a counter's increase is the server's guess.
void forget_energy(Tile& tile, const Dialect& dialect) {
  for (size_t i = 0; i < tile.values.size(); ++i) {
    if (dialect.signals[i].role == Signal::Role::Energy) tile.values[i] = NAN;
  }
}

// Owners at the same time get equal parts, and the time with no owner is what they leave.
void share_out_time(FleetDevice& device, const Fleet& fleet) {
  const double length = to_seconds(fleet.steps.length);
  device.scrapes_in_a_step = std::max(1.0, usual_scrapes(device, fleet));
  auto& unowned = device.tenures[""].tiles;
  std::map<int, double> claimed;
  for (auto& [owner, tenure] : device.tenures) {
    for (auto& [step, tile] : tenure.tiles) {
      // One more or less falls into a step by chance.
      const bool is_full = tile.scrapes >= std::max(device.scrapes_in_a_step - 1, 0.7 * device.scrapes_in_a_step);
      tile.covered = is_full ? length : length * tile.scrapes / device.scrapes_in_a_step;
      if (tile.scrapes < device.scrapes_in_a_step) forget_energy(tile, *device.dialect);
      if (tenure.allocation) claimed[step] += tile.covered;
    }
  }
  for (auto& [owner, tenure] : device.tenures) {
    for (auto& [step, tile] : tenure.tiles) {
      if (!tenure.allocation) continue;
      tile.seconds = tile.covered * length / std::max(claimed[step], length);
      const auto rest = unowned.find(step);
      if (rest != unowned.end() && rest->second.scrapes >= tile.scrapes) borrow_readings(tile, rest->second);
      if (tile.covered < length) forget_energy(tile, *device.dialect);
    }
  }
  for (auto& [step, tile] : unowned) {
    tile.seconds = std::min(tile.covered, length - claimed[step]);
    // The readings of all the step are its owner's, and would show a free GPU at work.
    if (device.dialect->is_ours && claimed[step] > 0) tile.values.clear();
  }
  for (auto& [owner, tenure] : device.tenures)
    std::erase_if(tenure.tiles, [](const auto& entry) { return entry.second.seconds < 0.5; });
}

}  // namespace

Result<> survey(PrometheusClient& client, const Selection& selection, const Reporter& report, Fleet& fleet) {
  const double samples = to_seconds(fleet.steps.count * fleet.steps.length) / to_seconds(fleet.scrape_interval);
  const size_t batch = std::clamp<size_t>(static_cast<size_t>(kMostSamplesAtOnce / (samples + 1)), 1, kMostGpusAtOnce);
  for (const Dialect& dialect : fleet.dialects) {
    std::set<std::string> distinct;
    for (const auto& [id, device] : fleet.devices) {
      if (device.dialect == &dialect) distinct.insert(device.key);
    }
    const std::vector<std::string> keys(distinct.begin(), distinct.end());
    const size_t batches = (keys.size() + batch - 1) / batch;
    auto done = client.in_pairs(batches, [&](PrometheusClient& own, size_t turn) {
      if (&own == &client) report("means", static_cast<double>(turn) / static_cast<double>(batches));
      const auto gpus = std::span(keys).subspan(turn * batch, std::min(batch, keys.size() - turn * batch));
      return Surveyor(own, dialect, gpus, fleet).run();
    });
    if (!done) return done;
  }
  for (auto& [id, device] : fleet.devices) {
    share_out_time(device, fleet);
    std::erase_if(device.tenures, [&](const auto& entry) {
      const Tenure& tenure = entry.second;
      return tenure.tiles.empty() ||
             (chooses_owners(selection) && !(tenure.allocation && is_selected_owner(*tenure.allocation, selection)));
    });
  }
  std::erase_if(fleet.devices, [](const auto& entry) { return entry.second.tenures.empty(); });
  if (fleet.devices.empty())
    return fail("{} has no readings of those GPUs in that time. {}", client.name(), join(client.notes(), " "));
  return {};
}

}  // namespace gpuwhy::sources
