#pragma once

#include <string>
#include <vector>

#include "diagnose/window/status.h"
#include "model/source.h"
#include "os/console.h"

namespace gpuwhy::view {

// For each GPU, its details, its processes, and every metric of the catalogue or why it is missing.
std::string readings_text(const std::vector<diagnose::GpuStatus>& whole_gpus, const SourceInfo& source,
                          const os::Display& display);

}  // namespace gpuwhy::view
