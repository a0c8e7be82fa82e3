#include "diagnose/window/job_phases.h"

#include <algorithm>

namespace gpuwhy::diagnose {
namespace {

constexpr size_t kMostPhases = 256;     // a job may put the epoch's number in the name
constexpr double kLeastCovered = 0.50;  // of a phase's time; with less, the readings are of its longest stretches only

}  // namespace

void JobPhases::add(const Sample& sample) {
  timeline_.add(sample);
  if (timeline_.empty()) return;
  timeline_.for_each_stretch(sample.time - sample.span, sample.time, [&](const std::string& name, Duration length) {
    if (phases_.size() < kMostPhases || phases_.contains(name)) phases_[name].seconds += to_seconds(length);
  });
  for (const Observation& observation : sample.observations) {
    if (is_device(*observation.entity)) add_utilization(observation, sample);
  }
}

void JobPhases::add_utilization(const Observation& gpu, const Sample& sample) {
  for (const Reading& reading : gpu.readings) {
    if (reading.metric != Metric::Utilization || !reading.present()) continue;
    const Duration span = reading.span > 0s ? reading.span : sample.span;
    const auto phase = phases_.find(timeline_.during(reading.time - span, reading.time));
    if (phase != phases_.end())
      phase->second.utilization[gpu.entity->id].merge(Stat::of(reading.value, to_seconds(span)));
  }
}

std::vector<JobPhase> JobPhases::over(const GpuRuns& gpus) const {
  std::vector<JobPhase> all;
  all.reserve(phases_.size());
  for (const auto& [name, totals] : phases_) {
    Stat mean;
    for (const auto& [id, utilization] : totals.utilization) {
      const GpuRun* gpu = gpus.find(id);
      if (gpu != nullptr && gpu->work && utilization.seconds >= kLeastCovered * totals.seconds) mean.merge(utilization);
    }
    all.push_back({name, totals.seconds, mean.count > 0 ? std::optional(mean.mean()) : std::nullopt});
  }
  std::ranges::stable_sort(all, std::greater{}, &JobPhase::seconds);
  return all;
}

}  // namespace gpuwhy::diagnose
