#include "diagnose/detect/common_facts.h"
#include "diagnose/detect/detector.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/limits.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kStuckSeconds = 60;  // real power readings differ in their last digit within seconds
constexpr double kStuckTemperatureSwing = 10;
constexpr double kStuckUtilizationSwing = 0.50;

void report_sensor_stuck(const Run& run, Findings& findings) {
  for (const GpuRun& gpu : run.gpus) {
    const Stat* power = gpu.whole.metrics.find(Metric::Power);
    if (power == nullptr || power->min != power->max || power->seconds < kStuckSeconds ||
        power->count < 6 * uint64_t{threshold::kFewestReadings} || has_impossible_power(gpu.whole))
      continue;
    const Stat* temperature = gpu.whole.metrics.find(Metric::Temperature);
    const Stat* utilization = gpu.whole.metrics.find(Metric::Utilization);
    Facts facts{{Fact::Power, power->min}, {Fact::Readings, power->count}, {Fact::Seconds, power->seconds}};
    if (temperature != nullptr && temperature->max - temperature->min >= kStuckTemperatureSwing) {
      facts.set(Fact::TemperatureRange, std::vector<double>{temperature->min, temperature->max});
    } else if (utilization != nullptr && utilization->max - utilization->min >= kStuckUtilizationSwing) {
      facts.set(Fact::UtilizationRange, std::vector<double>{utilization->min, utilization->max});
    } else {
      continue;
    }
    Finding finding = finding_about(gpu.whole, Cause::PowerSensor, Severity::Warning, Confidence::High);
    finding.facts = std::move(facts);
    findings.push_back(std::move(finding));
  }
}

// The driver believes such a reading, and holds the clock down to meet its limit.
class ImpossiblePowerDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& /*all*/) override {
    if (has_impossible_power(window)) impossible_.merge(window);
  }

  void report(const GpuRun& /*gpu*/, const Run& /*run*/, Findings& findings) const override {
    const Stat* power = impossible_.metrics.find(Metric::Power);
    // A single such reading is common on laptops, and does no harm.
    if (power == nullptr || power->count < threshold::kFewestReadings || impossible_.seconds < threshold::kShortestRun)
      return;
    Finding finding = finding_about(impossible_, Cause::PowerSensor, Severity::Warning, Confidence::High);
    finding.facts = {{Fact::IsImpossible, true}, {Fact::Readings, power->count}, {Fact::Seconds, power->seconds}};
    add_power_facts(finding.facts, impossible_);
    findings.push_back(std::move(finding));
  }

 private:
  GpuWindow impossible_;
};

}  // namespace

template <>
Detectors detectors_of<FindingId::SensorStuck>() {
  return {.of_each_gpu = {make<ImpossiblePowerDetector>}, .of_the_run = {report_sensor_stuck}};
}

}  // namespace gpuwhy::diagnose
