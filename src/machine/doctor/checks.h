#pragma once

#include "machine/doctor/doctor.h"

// A check is a function here, a row in doctor.cpp and an entry in docs/operators/machine.md. It appends its results,
// and may look at those of the checks before it, so as not to report one fault twice.
namespace gpuwhy::machine {

// software_checks.cpp
void check_kernel_driver(const Examination& examination, CheckResults& results);
void check_library(const Examination& examination, CheckResults& results);

// access_checks.cpp
void check_container(const Examination& examination, CheckResults& results);
void check_device_nodes(const Examination& examination, CheckResults& results);

// gpu_checks.cpp
void check_gpus(const Examination& examination, CheckResults& results);
void check_visible_devices(const Examination& examination, CheckResults& results);
void check_compute_mode(const Examination& examination, CheckResults& results);
void check_persistence(const Examination& examination, CheckResults& results);
void check_processes(const Examination& examination, CheckResults& results);
void check_counters(const Examination& examination, CheckResults& results);

// health_checks.cpp
void check_bus(const Examination& examination, CheckResults& results);
void check_gpu_count(const Examination& examination, CheckResults& results);
void check_memory(const Examination& examination, CheckResults& results);
void check_nvlink(const Examination& examination, CheckResults& results);
void check_kernel_log(const Examination& examination, CheckResults& results);

// "GPU 0", or "GPUs 0, 1 and 3".
std::string gpus_phrase(const std::vector<EntityPtr>& gpus);
std::string vendor_title(std::string_view vendor);
bool is_passed_through(std::string_view kernel_driver);

// How bad it is that this vendor's GPUs cannot be used. Beside another vendor's, they are most often the integrated
// graphics, which nobody misses.
Grade grade_of_unusable(const Examination& examination, std::string_view vendor);

}  // namespace gpuwhy::machine
