#pragma once

#include "model/sample.h"

namespace gpuwhy::inline model {

// After a fault, activity counters can go on reading zero on a busy GPU, which would look like a hang. A kernel that
// only waits still keeps an SM active, so those readings become failed ones. `earlier_utilization` stands in when
// `gpu` has none of its own.
void leave_out_dead_counters(Observation& gpu, double earlier_utilization = 0);

// Before Hopper, DCGM reads the SMs' counters in turns, and gives 0 for those whose turn it is not. No kernel runs
// without an SM, so where the engine was busy and no SM was, the zeros become failed readings. `engine_activity` must
// be of the same moment: utilization lags behind it.
void leave_out_multiplexed_counters(Observation& gpu, double engine_activity);

}  // namespace gpuwhy::inline model
