#include "publish/metrics/totals.h"

#include "model/fields/prometheus_names.h"
#include "model/hardware/throttle.h"
#include "publish/metrics/native.h"

namespace gpuwhy::publish {
namespace {

constexpr Duration kForgetAfter = 1h;  // a MIG instance that has been destroyed
constexpr size_t kMostXidCodes = 64;

using Integrals = std::array<std::optional<double>, static_cast<size_t>(Metric::Count)>;

// Of each metric's value over the tick.
Integrals integrals_of(const Observation& gpu, const Sample& sample) {
  Integrals sums;
  for (const Reading& reading : gpu.readings) {
    if (!reading.present()) continue;
    auto& sum = sums[static_cast<size_t>(reading.metric)];
    sum = sum.value_or(0) + reading.value * to_seconds(reading.span > 0s ? reading.span : sample.span);
  }
  return sums;
}

void add_to(std::optional<double>& total, std::optional<double> more) {
  if (more) total = total.value_or(0) + *more;
}

}  // namespace

void TotalsKeeper::add(const Sample& sample) {
  if (!start_) start_ = sample.time - sample.span;
  for (const Observation& observation : sample.observations) {
    if (is_device(*observation.entity)) add_gpu(observation, sample);
  }
  for (const Event& event : sample.events) {
    const auto previous = previous_.find(event.entity);
    if (event.kind != EventKind::Xid || event.time < *start_ || previous == previous_.end()) continue;
    GpuTotals& totals = totals_[event.entity];
    totals.last_xid = event.code;
    if (totals.xids.size() == kMostXidCodes && !totals.xids.contains(event.code)) continue;
    auto& told = previous->second.xids[event.code];
    totals.xids[event.code] = std::max(totals.xids[event.code], ++told[event.text.empty() ? 0 : 1]);
  }
  std::erase_if(previous_, [&](const auto& entry) {
    return sample.time - entry.second.seen > kForgetAfter && totals_.erase(entry.first) > 0;
  });
}

void TotalsKeeper::add_gpu(const Observation& gpu, const Sample& sample) {
  GpuTotals& totals = totals_[gpu.entity->id];
  Previous& previous = previous_[gpu.entity->id];
  previous.seen = sample.time;
  const Integrals integrals = integrals_of(gpu, sample);
  const auto integral = [&](Metric metric) { return integrals[static_cast<size_t>(metric)]; };
  // The driver's counter misses nothing between two readings. One that has never moved from zero may not work at all.
  const auto increase = [&](Metric counter, Metric gauge) -> std::optional<double> {
    const double now = gpu.value(counter).value_or(0);
    if (now <= 0) return previous.counters.contains(counter) ? std::nullopt : integral(gauge);
    return std::max(0.0, now - std::exchange(previous.counters.try_emplace(counter, now).first->second, now));
  };
  add_to(totals.busy_seconds, integral(Metric::Utilization));
  add_to(totals.joules, increase(Metric::Energy, Metric::Power));
  for (const MetricInfo& metric : all_metrics()) {
    if (!is_throttle_reason(metric.id) || metric.id == Metric::ThrottleIdle) continue;
    const auto seconds = metric.id == Metric::ThrottlePowerCap  ? increase(Metric::PowerThrottled, metric.id)
                         : metric.id == Metric::ThrottleThermal ? increase(Metric::ThermalThrottled, metric.id)
                                                                : integral(metric.id);
    if (seconds) totals.throttled_seconds[throttle_reason_label(metric.id)] += *seconds;
  }
}

void TotalsKeeper::add(const Window& window) {
  for (const GpuWindow& gpu : window.gpus) totals_[gpu.gpu->id].states[static_cast<size_t>(gpu.state())] += gpu.seconds;
}

}  // namespace gpuwhy::publish
