#pragma once

#include "base/json_writer.h"
#include "diagnose/baseline/kernel_changes.h"

namespace gpuwhy::view {

// Each is omitted where there is no trace.
Json trace_json(const diagnose::GpuRun& gpu);
Json kernel_changes_json(const std::optional<diagnose::KernelChanges>& kernels);

}  // namespace gpuwhy::view
