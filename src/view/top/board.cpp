#include "view/top/board.h"

#include <cmath>
#include <numeric>

namespace gpuwhy::view {
namespace {

constexpr float kAbsent = std::numeric_limits<float>::quiet_NaN();
constexpr size_t kTicksUntilForgotten = 30;
constexpr Duration kStateSettlesIn = 2500ms;

constexpr std::array kKept{
    Metric::Utilization,
    Metric::SmActive,
    Metric::TensorActive,
    Metric::DramActive,
    Metric::MemoryBusy,
    Metric::MemoryUsed,
    Metric::Power,
    Metric::Temperature,
    Metric::SmClock,
    Metric::ClientMemory,
    Metric::ClientUtilization,
    Metric::ProcessCpu,
    Metric::ProcessRead,
    Metric::ProcessWritten,
    Metric::ProcessResident,
    Metric::HostCpus,
    Metric::HostCpuBusy,
    Metric::HostIowait,
    Metric::HostMemoryTotal,
    Metric::HostMemoryAvailable,
    Metric::HostDiskRead,
    Metric::HostDiskWritten,
    Metric::HostNetworkReceived,
    Metric::HostNetworkSent,
    Metric::HostInfiniband,
};

constexpr auto kIsKept = [] {
  std::array<bool, static_cast<size_t>(Metric::Count)> is_kept{};
  for (const Metric metric : kKept) is_kept[static_cast<size_t>(metric)] = true;
  return is_kept;
}();

bool means_no_work(State state) { return state == State::Idle || state == State::Held; }

auto find_series(auto& series, Metric metric) {
  return std::ranges::find(series, metric, &std::pair<Metric, TickValues>::first);
}

}  // namespace

void Board::add(Sample sample) {
  if (sample.observations.empty()) return;
  if (time && sample.time - sample.span - *time > 1s) begin_tick(sample.time - sample.span - *time);
  begin_tick(sample.span);
  time = sample.time;
  present_processes_.clear();
  Observation kept;
  for (const Observation& observation : sample.observations) {
    if (observation.entity->kind == EntityKind::Host) hosts[observation.entity->host] = observation.entity;
    if (observation.entity->kind == EntityKind::Process) present_processes_.push_back(observation.entity);
    kept.entity = observation.entity;
    kept.readings.clear();
    std::ranges::copy_if(observation.readings, std::back_inserter(kept.readings),
                         [](const Reading& reading) { return kIsKept[static_cast<size_t>(reading.metric)]; });
    record(kept, sample);
  }
  std::erase_if(tracks_, [](const auto& entry) { return entry.second.ticks_unseen > kTicksUntilForgotten; });
  record_stacks(sample);
  servers_.add(sample);
  status_.add(std::move(sample));
}

void Board::record_stacks(const Sample& sample) {
  std::erase_if(stacks_, [this](const auto& entry) { return !tracks_.contains(entry.first); });
  for (auto& [id, stacks] : stacks_) stacks.move_on_to(sample.time);
  for (const Observation& observation : sample.observations) {
    if (observation.stacks) stacks_[observation.entity->id].add(sample.time, observation.stacks);
  }
}

void Board::begin_tick(Duration span) {
  spans_.push_back(span);
  if (spans_.size() > kTicksKept) spans_.pop_front();
  for (auto& [id, track] : tracks_) {
    ++track.ticks_unseen;
    for (auto& [metric, values] : track.series) {
      if (values.size() == kTicksKept) values.erase(values.begin());
      values.push_back(kAbsent);
    }
  }
}

void Board::record(const Observation& observation, const Sample& sample) {
  const Entity& entity = *observation.entity;
  Track& own = tracks_[entity.id];
  own.ticks_unseen = 0;
  own.stats.add(observation, sample);
  const StatSet<Metric>& tick = own.stats.metrics();
  Track& track = entity.process.empty() ? own : tracks_[entity.process];
  for (const Metric metric : kKept) {
    const auto mean = tick.mean(metric);
    if (!mean) continue;
    const auto known = find_series(track.series, metric);
    TickValues& values =
        (known != track.series.end() ? *known : track.series.emplace_back(metric, TickValues{kAbsent})).second;
    const auto value = static_cast<float>(std::clamp(*mean, -1e30, 1e30));
    float& slot = values.back();
    slot = std::isnan(slot) ? value : metric == Metric::ClientMemory ? slot + value : std::max(slot, value);
  }
  own.stats.restart();
}

void Board::refresh() {
  gpus = diagnose::with_instances(status_.gpus());
  processes.clear();
  std::map<std::string_view, size_t> positions;
  const auto listed = [&](const EntityPtr& entity) -> BoardProcess& {
    const auto [position, is_new] = positions.try_emplace(entity->id, processes.size());
    if (is_new) processes.push_back({entity});
    return processes[position->second];
  };
  for (diagnose::GpuStatus& gpu : gpus) {
    debounce_state(gpu);
    for (const GpuProcess& gpu_process : gpu.processes) {
      BoardProcess& process = listed(gpu_process.process ? gpu_process.process : gpu_process.client);
      process.on_gpus.push_back(gpu_process);
      process.gpus.push_back(gpu.gpu);
    }
  }
  for (const EntityPtr& process : present_processes_) listed(process);
  for (BoardProcess& process : processes) {
    if (const auto stacks = stacks_.find(process.entity->id); stacks != stacks_.end())
      process.doing = stacks->second.refresh();
  }
}

// A job near a threshold would otherwise change its word at every tick.
void Board::debounce_state(diagnose::GpuStatus& gpu) {
  Track& track = tracks_[gpu.gpu->id];
  if (gpu.state != track.shown_state && !track.other_state_since) track.other_state_since = *time - spans_.back();
  const State shown = track.shown_state.value_or(State::Unknown);
  // "No work" must never stand beside a utilization that shows some.
  const bool has_started = means_no_work(shown) && !means_no_work(gpu.state) && gpu.state != State::Unknown;
  const bool at_once = shown == State::Unknown || has_started || gpu.health != Health::Ok;
  if (gpu.state == track.shown_state || at_once || *time - *track.other_state_since > kStateSettlesIn) {
    track.shown_state = gpu.state;
    track.other_state_since.reset();
  }
  gpu.state = *track.shown_state;
}

const TickValues& Board::series(std::string_view id, Metric metric) const {
  static const TickValues none;
  const auto track = tracks_.find(id);
  if (track == tracks_.end()) return none;
  const auto found = find_series(track->second.series, metric);
  return found == track->second.series.end() ? none : found->second;
}

std::optional<double> Board::latest(std::string_view id, Metric metric) const {
  const TickValues& values = series(id, metric);
  return values.empty() || std::isnan(values.back()) ? std::nullopt : std::optional<double>(values.back());
}

std::optional<double> Board::recent(std::string_view id, Metric metric) const {
  const auto newest = latest(id, metric);
  if (!newest || info(metric).name.ends_with("_bytes")) return newest;
  const TickValues& values = series(id, metric);
  Stat mean;
  auto span = spans_.rbegin();
  for (auto value = values.rbegin(); value != values.rend() && !std::isnan(*value); ++value) {
    mean.merge(Stat::of(*value, std::min(to_seconds(*span++), to_seconds(diagnose::kStatusSpan) - mean.seconds)));
    if (mean.seconds >= to_seconds(diagnose::kStatusSpan)) break;
  }
  return mean.mean();
}

double Board::seconds_of(size_t ticks) const {
  const auto count = static_cast<ptrdiff_t>(std::min(ticks, spans_.size()));
  return std::accumulate(spans_.end() - count, spans_.end(), 0.0,
                         [](double sum, Duration span) { return sum + to_seconds(span); });
}

}  // namespace gpuwhy::view
