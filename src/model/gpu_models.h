#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "model/entity.h"

namespace gpuwhy::inline model {

// A product's rated figures, from vendors' specifications as public tables quote them; none was measured here.
// TFLOPS are dense (no sparsity), with FP32 accumulation. A figure that is unknown or does not apply is absent.
struct GpuModel {
  std::string_view name;
  std::optional<double> tensor_mhz;  // the clock at which the tensor rates are quoted
  std::optional<double> fp32_tflops;
  std::optional<double> tf32_tflops;
  std::optional<double> fp16_tflops;  // bf16 too, where the GPU has it
  std::optional<double> fp8_tflops;
  std::optional<double> fp4_tflops;
  std::optional<double> memory_gb_per_second;
  std::optional<double> watts;
};

// By the whole name, never a part: an L4 is no L40S, and an A10G no A10. Null if unknown.
const GpuModel* find_gpu_model(std::string_view name);

// Those whose names have every word of `name`, as "H100" for "NVIDIA H100 PCIe". None unless it has a model number.
std::vector<const GpuModel*> gpu_models_like(std::string_view name);

// The board's rated power, also of products that have no GpuModel. Laptops have none: their makers choose it.
std::optional<double> rated_watts(std::string_view name);

// A GeForce, a Radeon, an Arc or a workstation card, as against one for data centres.
bool is_desktop_or_laptop_product(std::string_view name);

bool is_laptop_product(std::string_view name);

// A GB10 reads 0 whatever it does.
bool reports_memory_busy(std::string_view name);

// Whatever their letter case, and with or without NVIDIA in front or Intel's trade marks, as drivers differ on those.
bool is_same_model(std::string_view name, std::string_view other);

// Part of the processor: it works from the host's memory, and its power reading includes the CPU.
inline bool is_integrated(const Entity& gpu) { return gpu.detail("integrated") == "yes"; }

// The kernel manages its memory, and may cache files there.
inline bool has_coherent_memory(const Entity& gpu) { return gpu.detail("memory") == "coherent"; }

// Which readings it has is then up to that exporter's list of counters.
inline bool is_read_by_dcgm_exporter(const Entity& gpu) { return gpu.detail("read_by") == "dcgm-exporter"; }

// Logs of nvidia-smi name no vendor.
inline bool is_nvidia(const Entity& gpu) { return gpu.vendor.empty() || gpu.vendor == "nvidia"; }

}  // namespace gpuwhy::inline model
