#pragma once

#include "diagnose/verdict.h"

namespace gpuwhy::diagnose {

// Whether a busy GPU's readings show real work, which utilization alone never does: a kernel that only waits reads 100%
// too. Doubt::None if they do.
Doubt doubt_of_real_work(const GpuRun& gpu);

}  // namespace gpuwhy::diagnose
