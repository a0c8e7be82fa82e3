#include "diagnose/detect/common_facts.h"
#include "diagnose/detect/detector.h"
#include "diagnose/thresholds.h"
#include "model/gpu_models.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kHotShare = 0.05;     // of the run,
constexpr double kLongHeat = 60;       // or this many seconds
constexpr double kLittleHeadroom = 5;  // °C
constexpr double kHotMemory = 92;      // °C; HBM is rated to 95

bool core_is_hot(const GpuWindow& window) {
  const auto headroom = window.mean(Metric::TemperatureHeadroom);
  return headroom ? *headroom <= kLittleHeadroom : at_least(window.mean(Metric::Temperature), threshold::kHotCore);
}

// On AMD and Intel GPUs the headroom is to the nearest of all their limits, the memory's included.
bool knows_all_limits(const GpuWindow& window) {
  return !is_nvidia(*window.gpu) && window.metrics.has(Metric::TemperatureHeadroom);
}

class RunningHotDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& /*all*/) override {
    if (core_is_hot(window) ||
        (!knows_all_limits(window) && at_least(window.mean(Metric::MemoryTemperature), kHotMemory)))
      hot_.merge(window);
  }

  void report(const GpuRun& gpu, const Run& /*run*/, Findings& findings) const override {
    if (hot_.empty() || (!gpu.is_snapshot() &&
                         (hot_.ticks < 3 || hot_.seconds < std::min(kHotShare * gpu.active_seconds(), kLongHeat))))
      return;
    const bool core = core_is_hot(hot_) || !hot_.metrics.has(Metric::MemoryTemperature);
    const auto headroom = core ? hot_.metrics.min(Metric::TemperatureHeadroom) : std::nullopt;
    // Limits range from 83 to over 90 °C, so without the GPU's own this is only a hint.
    Finding finding = finding_about(hot_, FindingId::RunningHot, headroom ? Severity::Warning : Severity::Info,
                                    headroom ? Confidence::High : Confidence::Low);
    add_peak_temperatures(finding.facts, hot_);
    finding.facts.set({{Fact::HotPart, headroom && knows_all_limits(hot_) ? "any"
                                       : core                             ? "core"
                                                                          : "memory"},
                       {Fact::IsFlagged, hot_.metrics.has(Metric::ThrottleThermal)}});
    if (headroom) finding.facts.set(Fact::Headroom, std::max(*headroom, 0.0));
    findings.push_back(std::move(finding));
  }

 private:
  GpuWindow hot_;
};

}  // namespace

template <>
Detectors detectors_of<FindingId::RunningHot>() {
  return {.of_each_gpu = {make<RunningHotDetector>}};
}

}  // namespace gpuwhy::diagnose
