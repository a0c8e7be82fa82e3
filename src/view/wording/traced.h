#pragma once

#include "diagnose/verdict.h"
#include "view/wording/writer.h"

// The words for what a profiler's trace shows.
namespace gpuwhy::view {

// False, with nothing written, unless the finding is from a trace and needs other words for that.
bool word_traced(Writer& out);

// "4.2 µs", "310 ms"
std::string precise_duration(double seconds);

// "loading data, with no workers"
std::string_view idle_cause_phrase(IdleCause cause);

// "matmul 61%, attention 22%", of the kernels' time.
std::string classes_phrase(std::span<const KernelTime> kernels, size_t most);

// These are for a GPU that has only a trace.
std::string describe_traced_state(const diagnose::GpuRun& gpu);
std::string reason_for_doubt_in_trace(diagnose::Doubt doubt);
std::string way_to_settle_trace(diagnose::Doubt doubt);

}  // namespace gpuwhy::view
