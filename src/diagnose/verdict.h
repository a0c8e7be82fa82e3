#pragma once

#include <string>

#include "diagnose/window/gpu_run.h"

namespace gpuwhy::diagnose {

// A GPU's headline state in a sentence, with how hard it works. It is the answer where nothing was found.
std::string describe_state(const GpuRun& gpu);

// Whether the readings are enough to say that all is well, if nothing was found.
bool looks_healthy(const GpuRun& gpu);

}  // namespace gpuwhy::diagnose
