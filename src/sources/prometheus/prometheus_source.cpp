#include "sources/prometheus/prometheus_source.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/units.h"
#include "model/faults/xid_tracker.h"
#include "model/fields/dcgm_fields.h"
#include "model/history/sample_part.h"
#include "os/clock.h"
#include "os/console.h"
#include "sources/prometheus/diagnose_jobs.h"
#include "sources/prometheus/inventory.h"
#include "sources/prometheus/servers/server_replay.h"
#include "sources/prometheus/servers/server_steps.h"
#include "sources/prometheus/step_stats.h"

namespace gpuwhy::sources {
namespace {

// A step of one device, under all its owners.
struct DeviceStep {
  double seconds = 0;
  SignalValues values;
  Summary summary{.kind = Summary::Kind::Diagnosed};
  std::vector<EntityPtr> allocations;
};

// Each owner's mean counts by its time. Of the other signals, the highest stands for the step.
SignalValues joined_values(const Dialect& dialect, const std::vector<const StepStats*>& parts) {
  using enum Signal::Role;
  SignalValues values(dialect.signals.size(), NAN);
  for (size_t i = 0; i < values.size(); ++i) {
    Stat stat;
    const Signal::Role role = dialect.signals[i].role;
    for (const StepStats* stats : parts) {
      if (i < stats->values.size() && !std::isnan(stats->values[i]))
        stat.merge(Stat::of(stats->values[i] / (role == Energy ? stats->covered : 1), stats->seconds));
    }
    if (stat.count > 0) values[i] = role == Mean || role == Rate || role == Energy ? stat.mean() : stat.max;
  }
  return values;
}

DeviceStep step_of(FleetDevice& device, int step) {
  DeviceStep joined;
  std::vector<const StepStats*> parts;
  for (const auto& [owner, assignment] : device.assignments) {
    const auto found = assignment.steps.find(step);
    if (found == assignment.steps.end()) continue;
    const StepStats& stats = *parts.emplace_back(&found->second);
    if (assignment.allocation) joined.allocations.push_back(with_load(assignment.allocation, stats.load));
    joined.seconds += stats.seconds;
    const double classified = std::accumulate(stats.states.begin(), stats.states.end(), 0.0);
    for (size_t i = 0; i < stats.states.size() && classified > 0; ++i)
      joined.summary.states[i] += stats.states[i] / classified * stats.seconds;
    if (classified <= 0) joined.summary.states[static_cast<size_t>(State::Unknown)] += stats.seconds;
    // Owners that share a GPU have each seen all of its time.
    if (stats.seconds > 0)
      joined.summary.work_pattern.merge(
          scaled(stats.work_pattern, ratio(stats.seconds, stats.work_pattern.seconds).value_or(1)));
  }
  if (parts.empty()) return joined;
  joined.values = joined_values(*device.dialect, parts);
  joined.summary.ticks = joined.summary.utilization_readings = static_cast<uint64_t>(device.scrapes_in_a_step);
  if (auto found = device.findings.extract(step)) joined.summary.findings = std::move(found.mapped());
  if (auto found = device.usage.extract(step)) joined.summary.usage = std::move(found.mapped());
  return joined;
}

// A device may have been scraped for only part of a step.
void set_spans(Observation& device, double seconds) {
  for (Reading& reading : device.readings) {
    if (reading.span == 0s && kind_of(reading.metric) == MetricKind::Gauge) reading.span = from_seconds(seconds);
  }
}

class PrometheusSource final : public Source {
 public:
  explicit PrometheusSource(std::string name) : name_(std::move(name)) {}

  Result<> read(MetricsServer& server, const SourceOptions& options, Time from, Time to) {
    os::ProgressLine line;
    const auto report = [&](std::string_view what, double fraction) {
      if (line.due()) line.show(sprint("Asking {} for {}: {}", name_, what, percent(fraction)));
    };
    fleet_.matcher = options.remote.matcher;
    auto done = take_inventory(server, options.selection, from, to, fleet_)
                    .and_then([&] { return read_server_steps(server, report, fleet_); })
                    .and_then([&] { return read_step_stats(server, options.selection, report, fleet_); })
                    .and_then([&] { return diagnose_jobs(server, report, fleet_); });
    if (!done) return done;
    server_notes_ = server.notes();
    for (const auto& [target, each] : fleet_.servers) model_servers_.emplace_back(each);
    return {};
  }

  SourceInfo info() const override { return {.kind = SourceKind::Prometheus, .name = name_, .has_chosen = true}; }
  std::optional<double> fraction_read() const override { return static_cast<double>(step_) / fleet_.steps.count; }

  Result<std::optional<Sample>> next() override {
    while (step_ < fleet_.steps.count) {
      Sample sample{fleet_.steps.end_of(step_), fleet_.steps.length};
      boards_.clear();
      count_slices();
      for (auto& [id, device] : fleet_.devices) add_device(sample, device);
      for (auto& [id, board] : boards_) {
        set_spans(board.first, seconds_in(board.second));
        board.first.summary = std::make_shared<const Summary>(std::move(board.second));
        if (board.first.entity) sample.observations.push_back(std::move(board.first));
      }
      for (ServerReplay& each : model_servers_) add_model_server(sample, each);
      ++step_;
      if (!sample.observations.empty()) return sample;
    }
    return std::nullopt;
  }

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes{
        sprint("Scrapes are {} apart{}. The figures are averages over {}. Where those were unclear, gpuwhy read the "
               "raw samples.",
               human_duration(to_seconds(fleet_.scrape_interval)),
               fleet_.devices.empty() ? "" : ", which cannot show a job's steps or say why it waits",
               human_duration(to_seconds(fleet_.steps.length)))};
    notes.insert(notes.end(), fleet_.notes.begin(), fleet_.notes.end());
    notes.insert(notes.end(), server_notes_.begin(), server_notes_.end());
    return notes;
  }

 private:
  // Of the instances that there are in this step: a GPU may be split in another way, or not at all, in the next.
  void count_slices() {
    slices_.clear();
    for (const auto& [id, device] : fleet_.devices) {
      const Entity& entity = *device.entity;
      const auto is_now = [&](const auto& assignment) { return assignment.second.steps.contains(step_); };
      if (entity.parent.empty() || std::ranges::none_of(device.assignments, is_now)) continue;
      // MIG's profiles begin with their size, as in "MIG 3g.40gb".
      const size_t at = entity.name.rfind("MIG ");
      const char size = at == std::string::npos ? '1' : entity.name[at + 4];
      slices_[id] = size >= '1' && size <= '9' ? size - '0' : 1;
      slices_[entity.parent] += slices_[id];
    }
  }

  // Usage is counted on whole GPUs.
  void add_to_its_board(const FleetDevice& device, DeviceStep& joined, Time time) {
    const Entity& entity = *device.entity;
    const std::string& board_id = entity.parent.empty() ? entity.id : entity.parent;
    auto& [observation, summary] = boards_[board_id];
    summary.kind = Summary::Kind::Diagnosed;
    summary.ticks = joined.summary.ticks;
    if (!observation.entity && (device.board || entity.parent.empty())) {
      observation.entity = device.board ? device.board : device.entity;
      device.dialect->add_readings(observation, joined.values, time, 1s, true);
    }
    std::vector<UsageShare> usage = std::exchange(joined.summary.usage, {});
    if (entity.parent.empty()) {
      summary.findings = std::move(joined.summary.findings);
      return;
    }
    const double share = slices_[entity.id] / slices_[board_id];
    summary.states[static_cast<size_t>(State::Unknown)] += joined.seconds * share;
    for (UsageShare& part : usage) {
      part.seconds *= share;
      if (part.joules) *part.joules *= share;
      summary.usage.push_back(std::move(part));
    }
  }

  void add_device(Sample& sample, FleetDevice& device) {
    DeviceStep joined = step_of(device, step_);
    if (joined.seconds == 0) return;
    const Entity& entity = *device.entity;
    add_xid_event(sample, device, joined.values);
    if (slices_.contains(entity.id)) add_to_its_board(device, joined, sample.time);
    if (slices_.contains(entity.id) && entity.parent.empty()) return;
    Observation& observation = sample.observe(device.entity);
    // The joined energy is that of one second.
    device.dialect->add_readings(observation, joined.values, sample.time, 1s);
    set_spans(observation, joined.seconds);
    observation.summary = std::make_shared<const Summary>(std::move(joined.summary));
    for (EntityPtr& allocation : joined.allocations) sample.observe(std::move(allocation));
  }

  void add_model_server(Sample& sample, ServerReplay& replay) const {
    Observation* observation = replay.add_step(sample, step_);
    if (observation == nullptr) return;
    Summary summary{.ticks = observation->summary->ticks, .kind = Summary::Kind::Diagnosed};
    const auto& findings = replay.server().findings;
    if (const auto found = findings.find(step_); found != findings.end()) summary.findings = found->second;
    observation->summary = std::make_shared<const Summary>(std::move(summary));
  }

  void add_xid_event(Sample& sample, const FleetDevice& device, const SignalValues& values) {
    const auto xid = device.dialect->value(values, Signal::Role::LastXid);
    if (!xid || dcgm_blank(*xid) || *xid < 0 || *xid > 1e6) return;
    const std::string& id = device.board ? device.board->id : device.entity->id;
    const auto code = static_cast<int64_t>(*xid);
    const bool is_first_step = step_ == device.assignments.begin()->second.steps.begin()->first;
    if (xids_.update(id, code, !is_first_step) == XidTracker::Change::New)
      sample.events.push_back({EventKind::Xid, sample.time, id, code});
  }

  std::string name_;
  Fleet fleet_;
  std::vector<std::string> server_notes_;
  std::vector<ServerReplay> model_servers_;
  int step_ = 0;
  std::map<std::string, double> slices_;  // of each MIG instance, and of all on each GPU that has any
  std::map<std::string, std::pair<Observation, Summary>> boards_;  // of those GPUs, in this step
  XidTracker xids_;
};

}  // namespace

Result<std::unique_ptr<Source>> open_prometheus(MetricsServer& server, const SourceOptions& options) {
  const auto& [since, until] = std::tie(options.selection.since, options.selection.until);
  if ((since && since->from_start) || (until && until->from_start && !since))
    return fail_usage("a metrics server has no start to count from; give --since as 24h or as a date");
  if (!options.selection.pids.empty()) return fail_usage("a metrics server has no process IDs; use --job");
  const Time now = os::wall_time();
  const Time end = !until ? now : Time{until->offset + (until->from_start ? since->offset : 0s)};
  const Time to = std::chrono::floor<std::chrono::seconds>(std::min(end, now));
  const Time from = since ? std::chrono::floor<std::chrono::seconds>(Time{since->offset}) : to - kUsualPrometheusReach;
  if (to - from < 1s) return fail_usage("--since must be before --until, and before now");
  auto source = std::make_unique<PrometheusSource>(server.name());
  if (auto read = source->read(server, options, from, to); !read) return fail(read.error());
  return source;
}

}  // namespace gpuwhy::sources
