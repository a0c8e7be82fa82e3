#pragma once

#include "model/sample.h"

namespace gpuwhy::inline model {

// After a fault, activity counters can go on reading zero on a busy GPU, which would look like a hang. A kernel that
// only waits still keeps an SM active, so those readings become failed ones. `earlier_utilization` stands in when
// `gpu` has none of its own.
void leave_out_dead_counters(Observation& gpu, double earlier_utilization = 0);

}  // namespace gpuwhy::inline model
