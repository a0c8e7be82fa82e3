#include "diagnose/phrases.h"

#include "base/text.h"
#include "base/units.h"
#include "diagnose/faults/incident.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {

std::string power_phrase(const GpuWindow& window) {
  const auto watts = window.mean(Metric::Power);
  const auto limit = power_limit(window);
  if (!watts) return "";
  if (!limit) return sprint("{:.0f} W", *watts);
  return sprint("{:.0f} of {}{:.0f} W", *watts, window.metrics.has(Metric::PowerLimit) ? "" : "a rated ", *limit);
}

std::string activity_phrase(const GpuWindow& window) {
  std::vector<std::string> parts;
  const auto add = [&](const char* name, Metric metric, double least) {
    if (at_least(window.mean(metric), least)) parts.push_back(sprint("{} {}", name, percent(*window.mean(metric))));
  };
  add("SMs", Metric::SmActive, 0);
  add("tensor pipes", Metric::TensorActive, 0);
  add("FP16", Metric::Fp16Active, 0.1);
  add("FP32", Metric::Fp32Active, 0.1);
  add("FP64", Metric::Fp64Active, 0.1);
  add("memory bandwidth", Metric::DramActive, 0);
  return join(parts, ", ");
}

std::string gpu_and_process(const GpuWindow& window) {
  if (window.tenants.empty()) return gpu_label(*window.gpu);
  const Entity& process = window.tenants.front().described();
  return sprint("{} ({}pid {})", gpu_label(*window.gpu), process.rank ? sprint("rank {}, ", *process.rank) : "",
                process.pid.value_or(0));
}

std::string driver_fault_phrase(const Event& event) {
  if (event.kind == EventKind::DriverStalled) {
    const std::string waited = human_duration(static_cast<double>(event.code) / 1000);
    return event.text.empty() ? "one round of readings took over " + waited
                              : sprint("{} did not return within {}", event.text, waited);
  }
  return sprint("the process that reads the driver {}{}",
                event.code != 0 ? sprint("died of signal {}", event.code) : "ended",
                event.text.empty() ? "" : " in " + event.text);
}

const FaultGroup* fault_behind(const Run& run, std::string_view gpu_id, Time time) {
  for (const Incident& incident : incidents_in(run.events.faults())) {
    const FaultGroup& main = *incident.main;
    if (main.gpu_id != gpu_id || main.fresh_start || main.start() > time + threshold::kFaultLead) continue;
    if (stands(incident.remedy()) ||
        (incident.remedy() == Remedy::RestartJob && time - main.end() <= threshold::kFaultWake))
      return &main;
  }
  return nullptr;
}

std::string fault_behind_phrase(const FaultGroup& fault) { return sprint("Before that, {}.", fault_phrase(fault)); }

}  // namespace gpuwhy::diagnose
