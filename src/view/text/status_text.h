#pragma once

#include <string>
#include <vector>

#include "diagnose/window/status.h"
#include "model/source.h"
#include "os/console.h"

namespace gpuwhy::view {

// One line a GPU. On a terminal that is too narrow for that, the processes get a table of their own.
std::string status_text(const std::vector<diagnose::GpuStatus>& whole_gpus, const SourceInfo& source,
                        const os::Display& display);

}  // namespace gpuwhy::view
