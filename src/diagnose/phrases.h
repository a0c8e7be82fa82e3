#pragma once

#include <string>

#include "diagnose/window/run.h"

// Wording that several findings share. Each gives an empty string where its readings are missing.
namespace gpuwhy::diagnose {

// "214 of 700 W"
std::string power_phrase(const GpuWindow& window);

// "SMs 92%, tensor pipes 55%, memory bandwidth 35%"
std::string activity_phrase(const GpuWindow& window);

// "GPU 3 (rank 3, pid 18511)"
std::string gpu_and_process(const GpuWindow& window);

// "nvmlDeviceGetSamples did not return within 4 s"
std::string driver_fault_phrase(const Event& event);

// The worst fault on that GPU that had begun by about `time`, and that no fresh start has ended; null if none.
const FaultGroup* fault_behind(const Run& run, std::string_view gpu_id, Time time);

// "Before that, the GPU fell off the bus (Xid 79)."
std::string fault_behind_phrase(const FaultGroup& fault);

// What would settle a verdict that rests on utilization and power alone.
inline constexpr const char* kCountersWouldSettle =
    "SM, tensor and DRAM activity would settle it, and these readings have none.";

inline constexpr const char* kWhyFrameworksDiffer =
    "The framework's own figure is lower: the driver also counts its cache of freed blocks, the CUDA context and "
    "NCCL's buffers.";

}  // namespace gpuwhy::diagnose
