#pragma once

#include "diagnose/window/gpu_run.h"

namespace gpuwhy::diagnose {

// The verdict leaves out the time after the last work, but a job that is still there may have stalled.
bool has_stopped_and_stayed(const GpuRun& gpu);

// Whether the readings are enough to say that all is well, if nothing was found.
bool looks_healthy(const GpuRun& gpu);

}  // namespace gpuwhy::diagnose
