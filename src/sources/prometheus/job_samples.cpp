#include "sources/prometheus/job_samples.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/units.h"
#include "diagnose/thresholds.h"
#include "sources/prometheus/servers/server_replay.h"

namespace gpuwhy::sources {
namespace {

constexpr double kSpinWorthReading = 240;  // seconds
// In scrapes of one GPU, each of about twenty samples.
constexpr double kMostRead = 400'000;
constexpr double kMostReadAtOnce = 30'000;
constexpr size_t kMostGpusReadAtOnce = 128;
// For model servers, besides. Each stretch of a server's steps is a query.
constexpr double kMostReadForServers = 200'000;
constexpr size_t kMostServerStepsRead = 4000;
constexpr double kGpuScrapesInAServers = 2;

struct RawCandidate {
  FleetJob* job;
  int first;
  int end;
  double weight;  // GPU-seconds that may have been lost, for each step
};

void add_candidates(FleetJob& job, std::vector<RawCandidate>& all) {
  std::map<int, double> spinning;
  std::set<int> hot;
  for (const auto& [device, assignment] : job.members) {
    for (const auto& [step, stats] : assignment->steps) {
      if (stats.spinning_seconds > 0) spinning[step] = std::max(spinning[step], stats.spinning_seconds);
      const auto celsius = [&, &values = stats.values, dialect = device->dialect](Signal::Role role) {
        return dialect->value(values, role, Metric::Temperature);
      };
      if (at_least(celsius(Signal::Role::Peak), diagnose::threshold::kHotCore) &&
          below(celsius(Signal::Role::Mean), diagnose::threshold::kHotCore))
        hot.insert(step);
    }
  }
  for (auto spell = spinning.begin(); spell != spinning.end();) {
    const int first = spell->first;
    int end = first;
    double seconds = 0;
    for (; spell != spinning.end() && spell->first == end; ++spell, ++end) seconds += spell->second;
    if (seconds >= kSpinWorthReading) all.push_back({&job, first, end, seconds / (end - first)});
  }
  for (const int step : hot) all.push_back({&job, step, step + 1, 0});
}

void observe(Sample& sample, const FleetJob::Member& member, const SignalValues& values, Duration covered,
             uint64_t scrapes) {
  const FleetDevice& device = *member.device;
  Observation& observation = sample.observe(device.entity);
  device.dialect->add_readings(observation, values, sample.time, covered);
  observation.summary = std::make_shared<const Summary>(
      Summary{.ticks = scrapes, .utilization_readings = scrapes, .kind = Summary::Kind::Scrapes});
  if (member.assignment->allocation) sample.observe(member.assignment->allocation);
}

// Empty if the job has nothing in that step.
Sample means_of(const FleetJob& job, const Steps& steps, int step) {
  // A GPU that passes from one of the job's pods to the next has two sets of statistics.
  std::map<std::string_view, std::pair<const FleetJob::Member*, const StepStats*>> longest;
  std::map<std::string_view, double> covered;
  double most = 0;
  bool goes_on = false;
  for (const FleetJob::Member& member : job.members) {
    const auto found = member.assignment->steps.find(step);
    goes_on = goes_on || member.assignment->steps.contains(step - 1);
    if (found == member.assignment->steps.end()) continue;
    auto& best = longest[member.device->entity->id];
    if (best.second == nullptr || found->second.covered > best.second->covered) best = {&member, &found->second};
    most = std::max(most, covered[member.device->entity->id] += found->second.covered);
  }
  const Duration span = std::min(from_seconds(most), steps.length);
  Sample sample{goes_on ? steps.start_of(step) + span : steps.end_of(step), span};
  for (const auto& [id, best] : longest) {
    const auto& [member, stats] = best;
    observe(sample, *member, stats->values, from_seconds(stats->covered),
            static_cast<uint64_t>(std::max(1.0, stats->scrapes)));
  }
  return sample;
}

// The stored samples of a job over some steps. Machines are scraped at different moments, so they go on one grid.
class RawScrapes {
 public:
  RawScrapes(Fleet& fleet, const FleetJob& job, std::vector<ServerReplay>& servers, int first, int end)
      : fleet_(fleet), job_(job), servers_(servers), first_(first), end_(end), start_(fleet.steps.start_of(first)) {
    const int in_a_step = static_cast<int>(std::lround(
        job.members.empty() ? job.servers.front()->scrapes_in_a_step : job.members.front().device->scrapes_in_a_step));
    pace_ = fleet.steps.length / in_a_step;
    ticks_ = static_cast<size_t>(in_a_step) * (end - first);
    in_a_step_ = in_a_step;
  }

  Result<> read(MetricsServer& server) {
    for (const Dialect& dialect : fleet_.dialects) {
      if (auto done = read(server, dialect); !done) return done;
    }
    for (ServerReplay& each : servers_) {
      const auto found = each.read_scrapes(server, fleet_, first_, end_);
      if (!found) return fail(found.error());
      has_servers_ = has_servers_ || *found;
    }
    return {};
  }

  // Where the GPUs' samples could not be had, their means must stand for them.
  bool empty() const {
    const auto was_there = [&](const FleetJob::Member& member) {
      return member.assignment->steps.lower_bound(first_) != member.assignment->steps.lower_bound(end_);
    };
    return rows_.empty() && (!has_servers_ || std::ranges::any_of(job_.members, was_there));
  }

  void replay(const std::function<void(const Sample&)>& take_sample) const {
    for (size_t tick = 0; tick < ticks_; ++tick) {
      const int step = first_ + static_cast<int>(tick) / in_a_step_;
      Sample sample{fleet_.steps.end_of(step) - (in_a_step_ - 1 - static_cast<int>(tick) % in_a_step_) * pace_, pace_};
      const FleetDevice* last = nullptr;
      for (const FleetJob::Member& member : job_.members) {
        const SignalValues* values = values_at(member, step, tick);
        if (values == nullptr || std::exchange(last, member.device) == member.device) continue;
        observe(sample, member, of_the_device(member, *values, tick), pace_, 1);
      }
      for (ServerReplay& each : servers_) each.add_scrapes(sample);
      if (!sample.observations.empty()) take_sample(sample);
    }
  }

 private:
  Result<> read(MetricsServer& server, const Dialect& dialect) {
    std::set<std::string> distinct;
    for (const auto& [device, assignment] : job_.members) {
      if (device->dialect == &dialect) distinct.insert(device->key);
    }
    std::vector<std::string> names;
    for (const Signal& signal : dialect.signals) {
      if (signal.has_raw_samples()) names.push_back(signal.name);
    }
    const std::vector<std::string> keys(distinct.begin(), distinct.end());
    const Selector selector = dialect.selector(std::move(names), fleet_.matcher);
    for (size_t at = 0; at < keys.size(); at += kMostGpusReadAtOnce) {
      const auto gpus = std::span(keys).subspan(at, std::min(kMostGpusReadAtOnce, keys.size() - at));
      auto done = server.raw(selector, fleet_.steps, {gpus, first_, end_},
                             [&](const ingest::StoredSeries& series) { take(dialect, series); });
      if (!done) return done;
    }
    return {};
  }

  static std::pair<const FleetDevice*, std::string> row_of(const FleetDevice* device, const EntityPtr& owner) {
    return {device, owner && !device->dialect->is_ours ? owner->id : ""};
  }

  void take(const Dialect& dialect, const ingest::StoredSeries& series) {
    const auto [device, owner] = fleet_.identify(dialect, series);
    const auto signal = std::ranges::find_if(dialect.signals, [&](const Signal& each) {
      return each.has_raw_samples() && each.name == series.label("__name__");
    });
    if (device == nullptr || signal == dialect.signals.end()) return;
    std::vector<SignalValues>& row = rows_[row_of(device, owner)];
    row.resize(ticks_);
    for (const auto& [time, value] : series.points) {
      const double tick = std::ceil((time - to_seconds(start_)) / to_seconds(pace_)) - 1;
      if (tick < 0 || tick >= static_cast<double>(ticks_)) continue;
      SignalValues& values = row[static_cast<size_t>(tick)];
      values.resize(dialect.signals.size(), NAN);
      values[signal - dialect.signals.begin()] = value;
    }
  }

  // Jitter can leave one tick empty, and the next then stands for it.
  const SignalValues* values_at(const FleetJob::Member& member, int step, size_t tick) const {
    const auto row = rows_.find(row_of(member.device, member.assignment->allocation));
    if (row == rows_.end() || !member.assignment->steps.contains(step)) return nullptr;
    const std::vector<SignalValues>& all = row->second;
    if (!all[tick].empty()) return &all[tick];
    return tick > 0 && tick + 1 < ticks_ && !all[tick - 1].empty() && !all[tick + 1].empty() ? &all[tick + 1] : nullptr;
  }

  // In place of a pod's own part of a shared GPU.
  SignalValues of_the_device(const FleetJob::Member& member, SignalValues values, size_t tick) const {
    const auto row = member.assignment->is_beside_the_whole ? rows_.find({member.device, ""}) : rows_.end();
    if (row == rows_.end()) return values;
    const SignalValues& whole = row->second[row->second[tick].empty() ? std::min(tick + 1, ticks_ - 1) : tick];
    for (size_t i = 0; i < whole.size(); ++i) {
      if (member.device->dialect->signals[i].may_be_a_part && !std::isnan(whole[i])) values[i] = whole[i];
    }
    return values;
  }

  Fleet& fleet_;
  const FleetJob& job_;
  std::vector<ServerReplay>& servers_;
  bool has_servers_ = false;
  int first_;
  int end_;
  Time start_;
  Duration pace_{};
  int in_a_step_ = 1;
  size_t ticks_ = 0;
  std::map<std::pair<const FleetDevice*, std::string>, std::vector<SignalValues>> rows_;
};

double scrapes_in_a_step(const FleetJob& job) {
  double scrapes =
      job.members.empty() ? 0 : static_cast<double>(job.members.size()) * job.members.front().device->scrapes_in_a_step;
  for (const FleetServer* server : job.servers) scrapes += kGpuScrapesInAServers * server->scrapes_in_a_step;
  return scrapes;
}

// The worst step of every server comes before the second worst of any, so that none goes unseen behind the others.
void choose_steps_of_servers(std::vector<FleetJob>& jobs, Fleet& fleet) {
  struct Suspect {
    FleetJob* job;
    const ServerPeriod* period;
    int step;
    size_t rank;
  };
  std::vector<Suspect> suspects;
  for (FleetJob& job : jobs) {
    for (const FleetServer* server : job.servers) {
      const size_t first = suspects.size();
      for (const auto& [step, period] : server->steps) {
        if (suspicion_of(period) > 0) suspects.push_back({&job, &period, step, 0});
      }
      const auto own = std::span(suspects).subspan(first);
      std::ranges::stable_sort(own, std::greater{}, [](const Suspect& one) { return suspicion_of(*one.period); });
      for (size_t i = 0; i < own.size(); ++i) own[i].rank = i;
    }
  }
  std::ranges::stable_sort(suspects, {}, &Suspect::rank);
  double room = kMostReadForServers;
  size_t chosen = 0;
  int left_out = 0;
  for (const auto& [job, period, step, rank] : suspects) {
    if (job->raw_steps.contains(step)) continue;
    if (scrapes_in_a_step(*job) > room || chosen == kMostServerStepsRead) {
      left_out += is_mixed(*period) || period->has_stalled ? 1 : 0;
      continue;
    }
    room -= scrapes_in_a_step(*job);
    ++chosen;
    job->raw_steps.insert(step);
  }
  if (left_out == 0) return;
  fleet.notes.push_back(
      sprint("To limit the load on the server, gpuwhy checked only the worst of each model server's short queues and "
             "stalls, and not those of {}. Narrow the query with --job or --since.",
             counted(left_out, "step")));
}

std::pair<int, int> first_and_last_step(const FleetJob& job) {
  std::set<int> ends;
  const auto add = [&](const auto& steps) { ends.insert({steps.begin()->first, steps.rbegin()->first}); };
  for (const FleetJob::Member& member : job.members) add(member.assignment->steps);
  for (const FleetServer* server : job.servers) add(server->steps);
  return {*ends.begin(), *ends.rbegin()};
}

void add_servers_means(Sample& sample, std::vector<ServerReplay>& servers, const Steps& steps, int step) {
  if (sample.observations.empty()) sample = {steps.end_of(step), steps.length};
  for (ServerReplay& each : servers) {
    const auto period = each.server().steps.find(step);
    if (period != each.server().steps.end() && !is_mixed(period->second)) each.add_step(sample, step);
  }
}

}  // namespace

std::vector<FleetJob> jobs_of(Fleet& fleet) {
  std::map<std::pair<JobKey, std::string>, FleetJob> by_name;
  for (auto& [id, device] : fleet.devices) {
    for (auto& [owner, assignment] : device.assignments) {
      const auto name = assignment.allocation ? std::pair(assignment.allocation->job, std::string())
                                              : std::pair(JobKey(), device.entity->host);
      by_name[name].members.push_back({&device, &assignment});
    }
  }
  std::vector<FleetJob> jobs;
  for (auto& [target, server] : fleet.servers) {
    const Entity& entity = *server.entity;
    const auto found = by_name.find({entity.job, entity.job.empty() ? entity.host : ""});
    (entity.gpus.empty() || found == by_name.end() ? jobs.emplace_back() : found->second).servers.push_back(&server);
  }
  for (auto& [name, job] : by_name) jobs.push_back(std::move(job));

  std::vector<RawCandidate> candidates;
  for (FleetJob& job : jobs) add_candidates(job, candidates);
  std::ranges::stable_sort(candidates, std::greater{}, &RawCandidate::weight);
  double room = kMostRead;
  int left_out = 0;
  for (const auto& [job, first, end, weight] : candidates) {
    // A mean that shows spinning throughout is proof enough, so of a long spell the two ends matter most.
    for (const int step : {first, end - 1}) {
      if (job->raw_steps.contains(step)) continue;
      left_out += scrapes_in_a_step(*job) > room ? 1 : 0;
      if (scrapes_in_a_step(*job) > room) continue;
      room -= scrapes_in_a_step(*job);
      job->raw_steps.insert(step);
    }
  }
  for (const auto& [job, first, end, weight] : candidates) {
    const double cost = scrapes_in_a_step(*job) * std::max(0, end - first - 2);
    if (cost > room) continue;
    room -= cost;
    for (int step = first + 1; step < end - 1; ++step) job->raw_steps.insert(step);
  }
  if (left_out > 0) {
    fleet.notes.push_back(sprint(
        "To limit the load on the server, {} judged only by their averages. Narrow the query with --job or --since.",
        counted(left_out, "suspect step") + " were"));
  }
  choose_steps_of_servers(jobs, fleet);
  return jobs;
}

Result<> replay_job(MetricsServer& server, Fleet& fleet, const FleetJob& job,
                    const std::function<void(const Sample&)>& take) {
  const int at_once = std::max(1, static_cast<int>(kMostReadAtOnce / scrapes_in_a_step(job)));
  std::vector<ServerReplay> servers;
  servers.reserve(job.servers.size());
  for (const FleetServer* each : job.servers) servers.emplace_back(*each);
  auto [step, last] = first_and_last_step(job);
  while (step <= last) {
    int end = step;
    while (job.raw_steps.contains(end) && end - step < at_once) ++end;
    RawScrapes stretch(fleet, job, servers, step, end);
    if (auto done = end > step ? stretch.read(server) : Result<>(); !done) return done;
    if (!stretch.empty()) {
      stretch.replay(take);
      step = end;
      continue;
    }
    Sample means = means_of(job, fleet.steps, step);
    add_servers_means(means, servers, fleet.steps, step++);
    if (!means.observations.empty()) take(means);
  }
  return {};
}

}  // namespace gpuwhy::sources
