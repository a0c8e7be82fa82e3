#pragma once

#include "diagnose/kernels/traced.h"

// The rules that read a profiler's trace. They give the same findings as the others do, from exact times.
namespace gpuwhy::diagnose {

// `input-starved`, `host-bound`, `launch-bound`, `checkpoint-stalls` and `underused`, from what the CPU did in the
// gaps.
void report_traced_gaps(const Run& run, Findings& findings);

// `launch-bound`, `transfer-bound` and `no-tensor-cores`, from what the GPU ran.
void report_traced_work(const Run& run, Findings& findings);

// The rank that the others wait for in their collectives, if there is one.
std::optional<Finding> find_late_rank(const Run& run);

}  // namespace gpuwhy::diagnose
