#pragma once

#include "model/kernels/kernel_profile.h"

namespace gpuwhy::sources {

// Two seconds of one rank's training, as `run --trace` would add them. `communication` is the share of the time in
// all-reduces that no compute overlaps.
KernelProfile simulated_trace(double communication, int rank, int ranks);

}  // namespace gpuwhy::sources
