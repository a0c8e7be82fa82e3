#include "diagnose/detect/common_facts.h"

#include "diagnose/thresholds.h"
#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {

void add_power_facts(Facts& facts, const GpuWindow& window) {
  facts.set(Fact::Power, window.mean(Metric::Power));
  facts.set(window.metrics.has(Metric::PowerLimit) ? Fact::PowerLimit : Fact::RatedPower, power_limit(window));
}

void add_activity_facts(Facts& facts, const GpuWindow& window) {
  facts.set({{Fact::Utilization, window.mean(Metric::Utilization)},
             {Fact::MemoryBusy, window.mean(Metric::MemoryBusy)},
             {Fact::HasCounters, has_activity_counters(window)},
             {Fact::SmActive, window.mean(Metric::SmActive)},
             {Fact::TensorActive, window.mean(Metric::TensorActive)},
             {Fact::Fp16Active, window.mean(Metric::Fp16Active)},
             {Fact::Fp32Active, window.mean(Metric::Fp32Active)},
             {Fact::Fp64Active, window.mean(Metric::Fp64Active)},
             {Fact::DramActive, window.mean(Metric::DramActive)}});
}

void add_peak_temperatures(Facts& facts, const GpuWindow& window) {
  facts.set({{Fact::Temperature, window.metrics.max(Metric::Temperature)},
             {Fact::MemoryTemperature, window.metrics.max(Metric::MemoryTemperature)},
             {Fact::HotspotTemperature, window.metrics.max(Metric::HotspotTemperature)}});
}

void add_process_facts(Facts& facts, const Entity& process, size_t width) {
  facts.set({{Fact::Pid, process.pid},
             {Fact::Rank, process.rank},
             {Fact::Process, process_label(process, width)},
             {Fact::User, process.user},
             {Fact::ProcessOwner, process.belongs_to.label()}});
}

std::optional<double> coarse_interval(const GpuWindow& window) {
  const double seconds = resolution(window);
  return seconds >= threshold::kCoarseSampling ? std::optional(seconds) : std::nullopt;
}

}  // namespace gpuwhy::diagnose
