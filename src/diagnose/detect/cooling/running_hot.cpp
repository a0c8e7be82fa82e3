#include "base/units.h"
#include "diagnose/detect/detectors.h"
#include "diagnose/thresholds.h"
#include "model/gpu_models.h"

namespace gpuwhy::diagnose {
namespace {

using namespace threshold;

bool core_is_hot(const GpuWindow& window) {
  const auto headroom = window.mean(Metric::TemperatureHeadroom);
  return headroom ? *headroom <= kLittleHeadroom : at_least(window.mean(Metric::Temperature), kHotCore);
}

// On AMD and Intel GPUs the headroom is to the nearest of all their limits, the memory's included.
bool knows_all_limits(const GpuWindow& window) {
  return !is_nvidia(*window.gpu) && window.metrics.has(Metric::TemperatureHeadroom);
}

std::string all_temperatures(const GpuWindow& window) {
  std::vector<std::string> parts;
  for (const auto& [metric, name] : {std::pair{Metric::Temperature, "the core"},
                                     {Metric::HotspotTemperature, "its hottest point"},
                                     {Metric::MemoryTemperature, "the memory"}}) {
    if (const auto celsius = window.metrics.max(metric))
      parts.push_back(sprint("{}{} {:.0f} °C", name, parts.empty() ? " reaches" : "", *celsius));
  }
  return listed(parts);
}

class RunningHotDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& /*all*/) override {
    if (core_is_hot(window) ||
        (!knows_all_limits(window) && at_least(window.mean(Metric::MemoryTemperature), kHotMemory)))
      hot_.merge(window);
  }

  void report(const GpuRun& gpu, const Run& /*run*/, Findings& findings) const override {
    if (hot_.empty() ||
        (!gpu.is_snapshot() &&
         (hot_.ticks < 3 || hot_.seconds < std::min(kThrottledShare * gpu.active_seconds(), kLongThrottle))))
      return;
    const bool core = core_is_hot(hot_) || !hot_.metrics.has(Metric::MemoryTemperature);
    const auto headroom = core ? hot_.metrics.min(Metric::TemperatureHeadroom) : std::nullopt;
    // Limits range from 83 to over 90 °C, so without the GPU's own this is only a hint.
    Finding finding = finding_about(hot_, FindingId::RunningHot, headroom ? Severity::Warning : Severity::Info,
                                    headroom ? Confidence::High : Confidence::Low);
    const auto celsius = hot_.metrics.max(core ? Metric::Temperature : Metric::MemoryTemperature);
    finding.summary = sprint("Running hot{}{}.",
                             celsius ? sprint(": the {} reaches {:.0f} °C", core ? "core" : "memory", *celsius) : "",
                             headroom ? sprint(", with {:.0f} °C to its limit", std::max(*headroom, 0.0)) : "");
    if (headroom && knows_all_limits(hot_))
      finding.summary = sprint("Running hot: {}, with {:.0f} °C to the nearest limit.", all_temperatures(hot_),
                               std::max(*headroom, 0.0));
    finding.evidence = {
        hot_.metrics.has(Metric::ThrottleThermal)
            ? "The driver is not throttling it for that yet, but clocks sag with heat before it does."
            : "Most GPUs lower their clocks about there. The throttle reasons would show whether this one does."};
    finding.advice = {"Check the airflow: fans, dust, the inlet temperature, and cards packed against each other."};
    findings.push_back(std::move(finding));
  }

 private:
  GpuWindow hot_;
};

}  // namespace

std::unique_ptr<Detector> make_running_hot_detector() { return std::make_unique<RunningHotDetector>(); }

}  // namespace gpuwhy::diagnose
