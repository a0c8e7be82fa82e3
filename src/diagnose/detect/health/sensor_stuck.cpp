#include "diagnose/detect/detectors.h"
#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {

void report_sensor_stuck(const Run& run, Findings& findings) {
  using namespace threshold;
  for (const GpuRun& gpu : run.gpus) {
    const Stat* power = gpu.whole.metrics.find(Metric::Power);
    if (power == nullptr || power->min != power->max || power->seconds < kStuckSeconds ||
        power->count < 6 * uint64_t{kFewestReadings})
      continue;
    const Stat* temperature = gpu.whole.metrics.find(Metric::Temperature);
    const Stat* utilization = gpu.whole.metrics.find(Metric::Utilization);
    std::string meanwhile;
    if (temperature != nullptr && temperature->max - temperature->min >= kStuckTemperatureSwing) {
      meanwhile = sprint("the temperature ranges from {:.0f} to {:.0f} °C", temperature->min, temperature->max);
    } else if (utilization != nullptr && utilization->max - utilization->min >= kStuckUtilizationSwing) {
      meanwhile = sprint("utilization ranges from {} to {}", percent(utilization->min), percent(utilization->max));
    } else {
      continue;
    }
    Finding finding = finding_about(gpu.whole, FindingId::SensorStuck, Severity::Warning, Confidence::High);
    finding.cause = Cause::PowerSensor;
    finding.summary =
        sprint("The power reading is stuck at {:.2f} W, so no power or energy figure here can be trusted.", power->min);
    finding.evidence = {sprint("All {} readings over {} are the same, while {}.", power->count,
                               human_duration(power->seconds), meanwhile)};
    finding.advice = {"Restart the logger and measure again. If the reading stays stuck, reload the driver or reboot."};
    findings.push_back(std::move(finding));
  }
}

}  // namespace gpuwhy::diagnose
