#pragma once

#include <string>
#include <vector>

#include "diagnose/window/status.h"
#include "model/source.h"
#include "os/console.h"

namespace gpuwhy::view {

// One line a GPU.
std::string status_text(const std::vector<diagnose::GpuStatus>& whole_gpus, const SourceInfo& source,
                        const os::Display& display);

}  // namespace gpuwhy::view
