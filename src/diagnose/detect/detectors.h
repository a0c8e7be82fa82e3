#pragma once

#include <memory>

#include "diagnose/detect/detector.h"

// A detector is a file in this folder, a line here, and a line in detectors.cpp.
namespace gpuwhy::diagnose {

std::unique_ptr<Detector> make_gaps_detector();
std::unique_ptr<Detector> make_hang_detector();
std::unique_ptr<Detector> make_idle_held_detector();
std::unique_ptr<Detector> make_launch_bound_detector();
std::unique_ptr<Detector> make_memory_bound_detector();
std::unique_ptr<Detector> make_thermal_throttling_detector();
std::unique_ptr<Detector> make_power_capped_detector();
std::unique_ptr<Detector> make_hardware_slowdown_detector();
std::unique_ptr<Detector> make_gpu_lost_detector();
std::unique_ptr<Detector> make_checkpoint_stalls_detector();
std::unique_ptr<Detector> make_transfer_bound_detector();
std::unique_ptr<Detector> make_straggler_detector();
std::unique_ptr<Detector> make_contention_detector();
std::unique_ptr<Detector> make_clocks_limited_detector();
std::unique_ptr<Detector> make_memory_leak_detector();
std::unique_ptr<Detector> make_memory_pressure_detector();
std::unique_ptr<Detector> make_link_degraded_detector();
std::unique_ptr<Detector> make_running_hot_detector();
std::unique_ptr<Detector> make_stopped_fan_detector();
std::unique_ptr<Detector> make_hotter_than_peers_detector();

void report_gpu_faults(const Run& run, Findings& findings);
void report_unnamed_lost_gpu(const Run& run, Findings& findings);
void report_driver_unresponsive(const Run& run, Findings& findings);
void report_unused_gpus(const Run& run, Findings& findings);
void report_no_tensor_cores(const Run& run, Findings& findings);
void report_oversized(const Run& run, Findings& findings);
void report_regression(const Run& run, Findings& findings);
void report_sensor_stuck(const Run& run, Findings& findings);
void report_chassis_faults(const Run& run, Findings& findings);

}  // namespace gpuwhy::diagnose
