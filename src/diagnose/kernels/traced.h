#pragma once

#include <array>
#include <span>

#include "diagnose/window/run.h"
#include "model/finding.h"

// What the rules and the views both work out from a profiler's trace.
namespace gpuwhy::diagnose {

inline const KernelTotals& trace_of(const GpuRun& gpu) { return gpu.whole.kernels.totals(); }

// All its readings are from a trace. Otherwise a trace, if it has one, is a sample of a longer watch.
bool is_only_traced(const GpuRun& gpu);
bool is_only_traces(const Run& run);

// It has a timeline, with enough in it to show a pattern.
bool is_enough_to_judge(const KernelTotals& trace);

inline bool is_from_a_trace(const Finding& finding) { return finding.facts.has(Fact::TracedSeconds); }

// The start of a finding that costs `share` of the traced time.
Finding traced_finding(const GpuRun& gpu, FindingId id, Cause cause, double share);

double idle_seconds_in(const KernelTotals& trace, std::initializer_list<IdleCause> causes);

// Over all the kernels that compute, as against communicate.
KernelTime computing_kernels(const KernelTotals& trace);

// The share of the SMs that had a block while the GPU computed. Kernels that run side by side add up.
std::optional<double> sm_coverage_of(const KernelTotals& trace);

// Of the GPUs together. Those with the same short name are one; the longest come first.
std::vector<KernelTime> kernels_by_name(std::span<const GpuRun> gpus);

using ClassSeconds = std::array<double, static_cast<size_t>(KernelClass::Count)>;
ClassSeconds seconds_by_class(std::span<const KernelTime> kernels);

// It leaves a good part of the SMs with no block. A collective is meant to.
bool has_a_small_grid(const KernelTime& time);

// The lengths of the steps of all the GPUs, sorted.
std::vector<double> step_lengths(const Run& run);

}  // namespace gpuwhy::diagnose
