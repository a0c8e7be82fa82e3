#include "diagnose/window/entity_stats.h"

#include "diagnose/thresholds.h"
#include "model/gpu_models.h"
#include "model/summary.h"

namespace gpuwhy::diagnose {

void EntityStats::add(const Observation& observation, const Sample& sample) {
  if (window_.empty()) {
    window_.start = sample.time - sample.span;
    first_seen_ = std::min(first_seen_, sample.time);
  }
  if (window_.gpu != observation.entity) {
    window_.gpu = observation.entity;
    ignored_ = reports_memory_busy(window_.gpu->name) ? Metric::Count : Metric::MemoryBusy;
  }
  window_.end = sample.time;
  const double tick_seconds = to_seconds(sample.span);
  window_.seconds += tick_seconds;
  window_.health = std::max(window_.health, observation.health);
  if (!observation.kernels.empty()) window_.kernels.merge(observation.kernels);
  const Summary* counts = observation.summary.get();
  const Summary* summary = counts != nullptr && counts->kind != Summary::Kind::Scrapes ? counts : nullptr;
  window_.ticks += counts != nullptr ? counts->ticks : 1;
  for (const Reading& reading : observation.readings) {
    if (!reading.present() || reading.metric == ignored_) [[unlikely]]
      continue;
    if (kind_of(reading.metric) == MetricKind::Counter) [[unlikely]] {
      add_counter(reading, sample);
      continue;
    }
    const double seconds = reading.span > 0s ? to_seconds(reading.span) : tick_seconds;
    window_.metrics.add(reading.metric, reading.value, seconds);
    if (reading.metric != Metric::Utilization || summary != nullptr) [[likely]]
      continue;
    window_.work_pattern.merge(reading.value < threshold::kActivity ? WorkPattern::pause(seconds)
                               : reading.value < threshold::kFaint
                                   ? WorkPattern::faint_work(seconds)
                                   : WorkPattern::work(seconds, reading.value >= threshold::kFullyBusy));
  }
  if (counts == nullptr) return;
  if (summary == nullptr) {
    window_.scraped = true;
    if (counts->ticks == 1) return;
  }
  window_.averaged = true;
  window_.metrics.set_count(Metric::Utilization, counts->utilization_readings);
  if (summary == nullptr) return;
  window_.summarized = true;
  window_.states = summary->states;
  window_.work_pattern.merge(summary->work_pattern);
}

void EntityStats::add_counter(const Reading& reading, const Sample& sample) {
  const auto last = std::ranges::find(counters_, reading.metric, &Reading::metric);
  if (last == counters_.end()) {
    counters_.push_back(reading);
    // A process that began within this tick counted from zero. It may be gone by the next.
    const auto& started = window_.gpu->started;
    if (started && *started >= sample.time - sample.span && *started < reading.time) {
      const double age = to_seconds(reading.time - *started);
      window_.metrics.add(reading.metric, reading.value / age, age);
    }
    return;
  }
  // A counter that fell was reset, and gives no rate. One with the same time is the same reading, repeated.
  const double seconds = to_seconds(reading.time - last->time);
  // A server keeps its id over a restart, after which a counter may have passed its old value.
  const bool has_restarted = window_.gpu->kind == EntityKind::Server && window_.gpu->started > last->time;
  if (seconds > 0 && reading.value >= last->value && !has_restarted)
    window_.metrics.add(reading.metric, (reading.value - last->value) / seconds, seconds);
  *last = reading;
}

}  // namespace gpuwhy::diagnose
