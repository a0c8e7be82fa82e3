#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/result.h"
#include "diagnose/window/status.h"

// Which GPUs a job was given, and what to call a GPU so that the job gets that very one.
// The lists here are all of one vendor's GPUs that can be opened, in the order in which a job counts them.
namespace gpuwhy::machine {

// What the environment says.
struct JobEnvironment {
  std::string variable = "CUDA_VISIBLE_DEVICES";
  std::optional<std::string> visible;      // its value; an empty one hides every GPU
  bool bus_order = false;                  // CUDA_DEVICE_ORDER is PCI_BUS_ID
  std::optional<std::string> hip_visible;  // HIP_VISIBLE_DEVICES, which counts within ROCR_VISIBLE_DEVICES
  bool in_slurm_job = false;
  std::string slurm_gpus;  // the job's or the step's, numbered over the whole node
};

// The variable that limits a job to some of this vendor's GPUs.
const char* visibility_variable(std::string_view vendor);

// The GPUs of the vendor that jobs here most likely use. A card counts for more than an integrated GPU.
std::vector<diagnose::GpuStatus> of_main_vendor(std::vector<diagnose::GpuStatus> gpus);

// The variable that a pick must be put in, and the number there of the GPU at `position`.
std::string variable_to_set(const std::vector<diagnose::GpuStatus>& gpus, const JobEnvironment& environment);
size_t job_number(const std::vector<diagnose::GpuStatus>& gpus, size_t position, const JobEnvironment& environment);

// Why a job may number the GPUs differently from the driver. Empty if it does not.
std::string numbering_doubt(const std::vector<diagnose::GpuStatus>& gpus, const JobEnvironment& environment);

// Positions in `gpus`. Fails if the job was given none, or if there is no telling which.
Result<std::set<size_t>> allocated_gpus(const std::vector<diagnose::GpuStatus>& gpus,
                                        const JobEnvironment& environment);

// Whether `name` is its index, its PCI address, or the start of its UUID.
bool answers_to(const Entity& gpu, std::string_view name);

}  // namespace gpuwhy::machine
