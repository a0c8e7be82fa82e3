#include "diagnose/detect/detectors.h"

namespace gpuwhy::diagnose {

std::vector<std::unique_ptr<Detector>> make_detectors() {
  std::vector<std::unique_ptr<Detector>> detectors;
  for (const auto make : {
           make_gaps_detector,           make_hang_detector,
           make_idle_held_detector,      make_launch_bound_detector,
           make_memory_bound_detector,   make_thermal_throttling_detector,
           make_power_capped_detector,   make_hardware_slowdown_detector,
           make_gpu_lost_detector,       make_checkpoint_stalls_detector,
           make_transfer_bound_detector, make_straggler_detector,
           make_contention_detector,     make_clocks_limited_detector,
           make_memory_leak_detector,    make_memory_pressure_detector,
           make_link_degraded_detector,  make_running_hot_detector,
           make_stopped_fan_detector,    make_hotter_than_peers_detector,
       }) {
    detectors.push_back(make());
  }
  return detectors;
}

void report_on_run(const Run& run, Findings& findings) {
  report_gpu_faults(run, findings);
  report_unnamed_lost_gpu(run, findings);
  report_driver_unresponsive(run, findings);
  report_unused_gpus(run, findings);
  report_no_tensor_cores(run, findings);
  report_oversized(run, findings);
  report_regression(run, findings);
  report_sensor_stuck(run, findings);
  report_chassis_faults(run, findings);
}

}  // namespace gpuwhy::diagnose
