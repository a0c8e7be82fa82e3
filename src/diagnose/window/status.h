#pragma once

#include <deque>
#include <vector>

#include "diagnose/account/owners.h"
#include "model/metric_map.h"

namespace gpuwhy::diagnose {

// How much time a status looks back over. A single reading would land on a job's work or on its pause by chance.
inline constexpr Duration kStatusSpan = 3s;

// How much of a driver's own history a first look needs.
inline constexpr Duration kStatusLookback = kStatusSpan + 500ms;

// A GPU as it is now.
struct GpuStatus {
  EntityPtr gpu;
  Health health = Health::Ok;
  State state = State::Unknown;
  MetricMap<double> metrics;  // load as a mean over kStatusSpan; the rest as last read
  MetricMap<Absence> missing;
  std::vector<GpuProcess> processes;
  std::vector<EntityPtr> allocations;
  std::optional<double> activity_seconds;  // that the activity counters cover; they have no history to draw on
  std::vector<GpuStatus> instances;        // of MIG

  std::optional<double> value(Metric metric) const;
};

// Each GPU followed by its instances. An instance whose GPU was not chosen is in the list already.
std::vector<GpuStatus> with_instances(std::vector<GpuStatus> gpus);

Occupancy occupancy_of(const GpuStatus& gpu);

std::optional<double> free_memory(const GpuStatus& gpu);

// Memory in use that no listed process accounts for, if it is more than the driver's own overhead explains.
std::optional<double> unlisted_memory(const GpuStatus& gpu);

// Keeps the last few seconds of any source.
class StatusTracker {
 public:
  void add(Sample&& sample);
  void add(const Sample& sample);

  // By host and index.
  std::vector<GpuStatus> gpus() const;

 private:
  // `window` is only for its memory.
  GpuStatus status_of(const Observation& latest, const Sample& its_sample, const std::vector<const Observation*>& index,
                      GpuWindow& window) const;

  std::deque<Sample> samples_;
  Sample spare_;  // the last one dropped, whose memory the next copy uses
};

}  // namespace gpuwhy::diagnose
