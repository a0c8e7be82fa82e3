#pragma once

#include <string>

#include "diagnose/window/run.h"
#include "os/job_supervisor.h"

namespace gpuwhy::app {

// The last sample of a `run`: how the job ended and, if it has a `name`, that workload's earlier figures on the same
// hardware. They go through the engine and into the recording like any reading, so a replay finds the same regression.
// A successful run is then added to that history.
Sample job_end_sample(const os::JobEnd& end, const diagnose::Run& run, const std::string& name);

}  // namespace gpuwhy::app
