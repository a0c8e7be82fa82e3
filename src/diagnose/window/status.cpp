#include "diagnose/window/status.h"

#include <ranges>
#include <tuple>

#include "diagnose/window/host_evidence.h"
#include "diagnose/window/state.h"
#include "model/summary.h"

namespace gpuwhy::diagnose {
namespace {

constexpr size_t kMetricCount = static_cast<size_t>(Metric::Count);

// A GPU's readings, taken newest first. Of each metric it keeps the newest value, or the mean of the newest kStatusSpan
// where readings cover time. Cutting the oldest reading to fit makes the result the same at any phase of a job's steps.
class RecentReadings {
 public:
  // `stats` is emptied, and holds the result.
  explicit RecentReadings(StatSet<Metric>& stats) : stats_(stats) { stats_.clear(); }

  void add_earlier(const Reading& reading) {
    Newest& newest = newest_[static_cast<size_t>(reading.metric)];
    if (newest.is_settled) return;
    const bool is_first = newest.reading == nullptr;
    if (is_first) newest.reading = &reading;
    newest.is_settled = !reading.present() || newest.reading->span == 0s;
    if (!reading.present()) return;
    const Duration covered = std::min(reading.span, reading.time - (newest.reading->time - kStatusSpan));
    if (covered > 0s || is_first) stats_.add(reading.metric, reading.value, to_seconds(covered));
  }

  void fill(GpuStatus& status) const {
    status.metrics.reserve(stats_.size());
    for (const auto& [reading, is_settled] : newest_) {
      if (reading == nullptr) continue;
      if (const auto mean = stats_.mean(reading->metric)) {
        status.metrics[reading->metric] = *mean;
      } else {
        status.missing[reading->metric] = reading->absence;
      }
    }
  }

 private:
  struct Newest {
    const Reading* reading = nullptr;
    bool is_settled = false;
  };

  std::array<Newest, kMetricCount> newest_{};
  StatSet<Metric>& stats_;
};

// The id of the GPU that it belongs with, or a process's own.
std::string_view filed_under(const Observation* observation) {
  const Entity& entity = *observation->entity;
  return entity.kind == EntityKind::Process    ? entity.id
         : entity.kind == EntityKind::Instance ? entity.parent
                                               : entity.gpu;
}

// So that no GPU has to look through all the observations.
std::vector<const Observation*> filed(const Sample& sample) {
  std::vector<const Observation*> index;
  for (const Observation& observation : sample.observations) {
    if (!filed_under(&observation).empty()) index.push_back(&observation);
  }
  std::ranges::stable_sort(index, {}, filed_under);
  return index;
}

GpuProcess gpu_process_of(const Observation& client, const std::vector<const Observation*>& index) {
  const auto process = std::ranges::equal_range(index, std::string_view(client.entity->process), {}, filed_under);
  return {client.entity, process.empty() ? nullptr : process.front()->entity, client.value(Metric::ClientMemory),
          client.value(Metric::ClientUtilization)};
}

}  // namespace

std::optional<double> GpuStatus::value(Metric metric) const {
  const auto found = metrics.find(metric);
  return found == metrics.end() ? std::nullopt : std::optional(found->second);
}

std::optional<double> free_memory(const GpuStatus& gpu) {
  if (const auto free = gpu.value(Metric::MemoryFree)) return free;
  const auto total = gpu.value(Metric::MemoryTotal);
  const auto used = gpu.value(Metric::MemoryUsed);
  return total && used ? std::optional(std::max(*total - *used, 0.0)) : std::nullopt;
}

std::vector<GpuStatus> with_instances(std::vector<GpuStatus> gpus) {
  std::vector<GpuStatus> all;
  all.reserve(gpus.size());
  for (GpuStatus& gpu : gpus) {
    const std::vector<GpuStatus> instances = all.emplace_back(std::move(gpu)).instances;
    all.insert(all.end(), instances.begin(), instances.end());
  }
  return all;
}

Occupancy occupancy_of(const GpuStatus& gpu) {
  return {*gpu.gpu,
          gpu.processes,
          gpu.allocations,
          gpu.value(Metric::ProcessCount),
          gpu.value(Metric::MemoryUsed),
          gpu.value(Metric::MemoryReserved).has_value()};
}

std::optional<double> unlisted_memory(const GpuStatus& gpu) { return occupancy_of(gpu).excess_bytes(); }

void StatusTracker::add(const Sample& sample) {
  Sample copy = std::move(spare_);
  copy = sample;
  add(std::move(copy));
}

void StatusTracker::add(Sample&& sample) {
  constexpr size_t kMostSamples = 64;
  if (sample.observations.empty()) return;
  samples_.push_back(std::move(sample));
  while (samples_.size() > kMostSamples ||
         (samples_.size() > 2 && samples_.back().time - samples_.front().time > kStatusSpan + 1s)) {
    spare_ = std::move(samples_.front());
    samples_.pop_front();
  }
}

std::vector<GpuStatus> StatusTracker::gpus() const {
  std::vector<GpuStatus> gpus;
  if (samples_.empty()) return gpus;
  const Sample& latest = samples_.back();
  const auto index = filed(latest);
  GpuWindow scratch;
  scratch.metrics.reserve(kMetricCount);
  for (const Observation& observation : latest.observations) {
    const Entity& device = *observation.entity;
    if (!is_device(device) || (device.instance && latest.find(device.parent) != nullptr)) continue;
    gpus.push_back(status_of(observation, latest, index, scratch));
  }
  // A source that does not read the machine lists its GPUs one by one, and can end in the middle of a round.
  const Sample& before = samples_[samples_.size() - std::min<size_t>(samples_.size(), 2)];
  const auto was_there = [&](const Observation& observation) { return before.find(observation.entity->id) != nullptr; };
  const auto is_host = [](const Observation& observation) { return observation.entity->kind == EntityKind::Host; };
  const bool may_be_cut_short =
      std::ranges::none_of(latest.observations, is_host) && was_there(latest.observations.front());
  for (const Observation& observation : before.observations) {
    if (may_be_cut_short && observation.entity->kind == EntityKind::Gpu &&
        latest.find(observation.entity->id) == nullptr)
      gpus.push_back(status_of(observation, before, filed(before), scratch));
  }
  std::ranges::stable_sort(gpus, {},
                           [](const GpuStatus& status) { return std::tie(status.gpu->host, status.gpu->index); });
  return gpus;
}

GpuStatus StatusTracker::status_of(const Observation& latest, const Sample& its_sample,
                                   const std::vector<const Observation*>& index, GpuWindow& window) const {
  GpuStatus status{.gpu = latest.entity, .health = latest.health};
  for (const Observation* other :
       std::ranges::equal_range(index, std::string_view(latest.entity->id), {}, filed_under)) {
    const EntityKind kind = other->entity->kind;
    if (kind == EntityKind::Client) status.processes.push_back(gpu_process_of(*other, index));
    if (kind == EntityKind::Allocation) status.allocations.push_back(other->entity);
    if (kind == EntityKind::Instance && latest.entity->kind == EntityKind::Gpu)
      status.instances.push_back(status_of(*other, its_sample, index, window));
  }
  sort_processes(status.processes);

  RecentReadings recent(window.metrics);
  const auto place = static_cast<size_t>(&latest - its_sample.observations.data());
  for (const Sample& sample : std::views::reverse(samples_)) {
    const bool is_in_place = place < sample.observations.size() && sample.observations[place].entity == latest.entity;
    const Observation* gpu = is_in_place ? &sample.observations[place] : sample.find(latest.entity->id);
    // What a GPU read before it was lost is not its present.
    if (gpu == nullptr ||
        (gpu != &latest && (latest.health != Health::Ok || its_sample.time - sample.time > kStatusSpan + 1s)))
      continue;
    for (const Reading& reading : std::views::reverse(gpu->readings)) recent.add_earlier(reading);
  }
  recent.fill(status);
  window.gpu = latest.entity;
  window.health = latest.health;
  if (const Stat* activity = window.metrics.find(Metric::SmActive)) status.activity_seconds = activity->seconds;
  window.states = latest.summary ? latest.summary->states : StateSeconds{};
  status.state = latest.summary ? window.state() : classify(window);
  return status;
}

}  // namespace gpuwhy::diagnose
