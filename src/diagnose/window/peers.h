#pragma once

#include "model/window.h"

namespace gpuwhy::diagnose {

// Where the job is not known: whether two GPUs hold what two ranks of one job would. The second may have crashed.
bool hold_alike(const GpuWindow& one, const GpuWindow& other);

// The same, for what a log's process lists can rule out.
bool run_the_same_program(const GpuWindow& one, const GpuWindow& other);

}  // namespace gpuwhy::diagnose
