#include "sources/prometheus/step_stats.h"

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
constexpr int kChecksInAStep = 20;

class StepStatsReader {
 public:
  StepStatsReader(MetricsServer& server, const Dialect& dialect, std::span<const std::string> gpus, Fleet& fleet)
      : server_(server), dialect_(dialect), gpus_(gpus), fleet_(fleet) {}

  Result<> run() {
    std::vector<std::string> counted = dialect_.presence_metrics;
    if (dialect_.is_ours) counted.emplace_back("gpuwhy_owner_info");
    for (const std::string& name : counted) {
      // Two servers, or two scrape jobs, may each have all of it.
      auto done =
          aggregate(Aggregation::Count, selector_for(name),
                    into_stats([](StepStats& stats, double count) { stats.scrapes = std::max(stats.scrapes, count); }));
      if (!done) return done;
    }
    for (size_t i = 0; i < dialect_.signals.size(); ++i) {
      const Signal& signal = dialect_.signals[i];
      auto done = aggregate(signal.aggregation(), selector_for(signal.name, signal.matcher),
                            into_stats([&](StepStats& stats, double value) {
                              stats.values.resize(dialect_.signals.size(), NAN);
                              stats.values[i] = std::fmax(stats.values[i], value);
                            }));
      if (!done) return done;
    }
    return read_spinning_time().and_then([&] { return dialect_.is_ours ? read_findings() : Result<>(); });
  }

 private:
  // Whatever the server sends, another thread's devices are left alone.
  bool is_ours(const FleetDevice* device) const {
    return device != nullptr && std::ranges::binary_search(gpus_, device->key);
  }

  Selector selector_for(const std::string& name, const std::string& matcher = "") const {
    return dialect_.selector({name}, matcher + (matcher.empty() || fleet_.matcher.empty() ? "" : ",") + fleet_.matcher);
  }

  Slice slice() const { return {gpus_, 0, fleet_.steps.count}; }

  template <typename Take>
  void each_step(const ingest::StoredSeries& series, const Take& take) const {
    const Steps& steps = fleet_.steps;
    for (const auto& [time, value] : series.points) {
      const double step = std::round((time - to_seconds(steps.end_of(0))) / to_seconds(steps.length));
      if (step >= 0 && step < steps.count) take(static_cast<int>(step), value);
    }
  }

  Result<> aggregate(Aggregation aggregation, const Selector& selector, const MetricsServer::Sink& sink) {
    return server_.aggregate(aggregation, selector, fleet_.steps, slice(), sink);
  }

  // Hands each point of a series to `take`, with the statistics of its GPU, owner and step.
  MetricsServer::Sink into_stats(std::function<void(StepStats&, double)> take) {
    return [this, take = std::move(take)](const ingest::StoredSeries& series) {
      const auto [device, owner] = fleet_.identify(dialect_, series);
      if (!is_ours(device)) return;
      Assignment& assignment = device->assignments.try_emplace(owner ? owner->id : "", Assignment{owner}).first->second;
      each_step(series, [&](int step, double value) { take(assignment.steps[step], value); });
    };
  }

  // A mean would hide a hang of ten minutes in a step of an hour. This only chooses whose samples are read.
  Result<> read_spinning_time() {
    const Signal* busy = dialect_.mean_of(Metric::Utilization);
    const Signal* memory = dialect_.mean_of(Metric::MemoryBusy);
    if (memory == nullptr) memory = dialect_.mean_of(Metric::DramActive);
    if (busy == nullptr || memory == nullptr) return {};
    const double step = to_seconds(fleet_.steps.length);
    const double pace = std::ceil(std::max(to_seconds(fleet_.scrape_interval), step / kChecksInAStep));
    const Condition spinning{selector_for(busy->name), diagnose::threshold::kPinned / busy->scale,
                             selector_for(memory->name), diagnose::threshold::kSpinMemoryBusy / memory->scale,
                             from_seconds(pace)};
    return server_.count_checks(spinning, fleet_.steps, slice(), into_stats([&](StepStats& stats, double checks) {
                                  stats.spinning_seconds = checks * pace;
                                }));
  }

  Result<> read_findings() {
    return aggregate(Aggregation::Count, selector_for("gpuwhy_finding"), [&](const ingest::StoredSeries& series) {
      FleetDevice* device = fleet_.identify(dialect_, series).first;
      if (!is_ours(device)) return;
      const auto id = finding_named(series.label("id"));
      if (!id) return;  // of a later release
      auto& counts = device->reported[{*id, cause_named(*id, series.label("cause")),
                                       severity_named(series.label("severity")).value_or(Severity::Warning)}];
      each_step(series, [&](int step, double count) { counts[step] = count; });
    });
  }

  MetricsServer& server_;
  const Dialect& dialect_;
  std::span<const std::string> gpus_;
  Fleet& fleet_;
};

// Machines may be scraped at different paces.
double usual_scrapes(const FleetDevice& device, const Fleet& fleet) {
  std::map<int, double> most;
  for (const auto& [owner, assignment] : device.assignments) {
    for (const auto& [step, stats] : assignment.steps) most[step] = std::max(most[step], stats.scrapes);
  }
  std::vector<double> counts;
  counts.reserve(most.size());
  for (const auto& [step, count] : most) counts.push_back(count);
  return counts.size() >= 5 ? *median(counts) : to_seconds(fleet.steps.length) / to_seconds(fleet.scrape_interval);
}

// Our own metrics name no owner, and some of dcgm-exporter's may not.
void fill_missing_readings(StepStats& stats, const StepStats& unowned) {
  stats.values.resize(std::max(stats.values.size(), unowned.values.size()), NAN);
  for (size_t i = 0; i < unowned.values.size(); ++i) {
    if (std::isnan(stats.values[i])) stats.values[i] = unowned.values[i];
  }
  stats.spinning_seconds = std::max(stats.spinning_seconds, unowned.spinning_seconds);
}

// Over part of a step, a counter's increase is the server's guess.
void forget_energy(StepStats& stats, const Dialect& dialect) {
  for (size_t i = 0; i < stats.values.size(); ++i) {
    if (dialect.signals[i].role == Signal::Role::Energy) stats.values[i] = NAN;
  }
}

// Owners at the same time get equal parts, and the time with no owner is what they leave.
void share_out_time(FleetDevice& device, const Fleet& fleet) {
  const double length = to_seconds(fleet.steps.length);
  device.scrapes_in_a_step = std::max(1.0, usual_scrapes(device, fleet));
  auto& unowned = device.assignments[""].steps;
  std::map<int, double> claimed;
  for (auto& [owner, assignment] : device.assignments) {
    for (auto& [step, stats] : assignment.steps) {
      // One more or less falls into a step by chance.
      const bool is_full = stats.scrapes >= std::max(device.scrapes_in_a_step - 1, 0.7 * device.scrapes_in_a_step);
      stats.covered = is_full ? length : length * stats.scrapes / device.scrapes_in_a_step;
      if (stats.scrapes < device.scrapes_in_a_step) forget_energy(stats, *device.dialect);
      if (assignment.allocation) claimed[step] += stats.covered;
    }
  }
  for (auto& [owner, assignment] : device.assignments) {
    for (auto& [step, stats] : assignment.steps) {
      if (!assignment.allocation) continue;
      stats.seconds = stats.covered * length / std::max(claimed[step], length);
      const auto rest = unowned.find(step);
      if (rest != unowned.end() && rest->second.scrapes >= stats.scrapes) fill_missing_readings(stats, rest->second);
      if (stats.covered < length) forget_energy(stats, *device.dialect);
    }
  }
  for (auto& [step, stats] : unowned) {
    stats.seconds = std::min(stats.covered, length - claimed[step]);
    // The readings of all the step are its owner's, and would show a free GPU at work.
    if (device.dialect->is_ours && claimed[step] > 0) stats.values.clear();
  }
  for (auto& [owner, assignment] : device.assignments)
    std::erase_if(assignment.steps, [](const auto& entry) { return entry.second.seconds < 0.5; });
}

}  // namespace

Result<> read_step_stats(MetricsServer& server, const Selection& selection, const Reporter& report, Fleet& fleet) {
  const double samples = to_seconds(fleet.steps.count * fleet.steps.length) / to_seconds(fleet.scrape_interval);
  const size_t batch = std::clamp<size_t>(static_cast<size_t>(kMostSamplesAtOnce / (samples + 1)), 1, kMostGpusAtOnce);
  for (const Dialect& dialect : fleet.dialects) {
    std::set<std::string> distinct;
    for (const auto& [id, device] : fleet.devices) {
      if (device.dialect == &dialect) distinct.insert(device.key);
    }
    const std::vector<std::string> keys(distinct.begin(), distinct.end());
    const size_t batches = (keys.size() + batch - 1) / batch;
    auto done = server.for_each(batches, [&](MetricsServer& own, size_t turn) {
      if (&own == &server) report("means", static_cast<double>(turn) / static_cast<double>(batches));
      const auto gpus = std::span(keys).subspan(turn * batch, std::min(batch, keys.size() - turn * batch));
      return StepStatsReader(own, dialect, gpus, fleet).run();
    });
    if (!done) return done;
  }
  for (auto& [id, device] : fleet.devices) {
    share_out_time(device, fleet);
    std::erase_if(device.assignments, [&](const auto& entry) {
      const Assignment& assignment = entry.second;
      return assignment.steps.empty() ||
             (chooses_owners(selection) &&
              !(assignment.allocation && is_selected_owner(*assignment.allocation, selection)));
    });
  }
  std::erase_if(fleet.devices, [](const auto& entry) { return entry.second.assignments.empty(); });
  if (fleet.devices.empty())
    return fail("{} has no readings of those GPUs in that time. {}", server.name(), join(server.notes(), " "));
  return {};
}

}  // namespace gpuwhy::sources
