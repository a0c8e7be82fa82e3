#pragma once

#include "model/sample.h"

namespace gpuwhy {

// After a fault, activity counters can go on reading zero on a busy GPU, which would look like a hang. A kernel that
// only waits still keeps an SM active, so those readings become failed ones.
void leave_out_dead_counters(Observation& gpu);

}  // namespace gpuwhy
