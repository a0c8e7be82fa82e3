#include "diagnose/kernels/traced.h"

#include <map>

#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {
namespace {

constexpr uint64_t kManyKernels = 20;  // either of these is enough to judge
constexpr double kMuchWork = 0.01;     // seconds
constexpr double kSmallGrid = 0.75;    // of the SMs; cuBLAS leaves up to a tenth of them out on purpose

}  // namespace

bool is_only_traced(const GpuRun& gpu) {
  constexpr double kRounding = 1.01;
  const Stat* utilization = gpu.whole.metrics.find(Metric::Utilization);
  return !gpu.whole.kernels.empty() &&
         (utilization == nullptr || utilization->seconds <= kRounding * trace_of(gpu).time.seconds() + 1e-3);
}

bool is_only_traces(const Run& run) { return !run.gpus.empty() && std::ranges::all_of(run.gpus, is_only_traced); }

bool is_enough_to_judge(const KernelTotals& trace) {
  uint64_t calls = 0;
  for (const KernelTime& time : trace.kernels) calls += time.calls;
  return trace.time.seconds() > 0 && (calls >= kManyKernels || trace.time.seconds() - trace.time.idle >= kMuchWork);
}

Finding traced_finding(const GpuRun& gpu, FindingId id, Cause cause, double share) {
  const KernelTotals& trace = trace_of(gpu);
  const bool is_a_sample = !is_only_traced(gpu);
  const bool is_much = share >= 1 - threshold::kFullyBusy;
  Finding finding =
      finding_about(is_a_sample ? gpu.active : gpu.whole, id, is_much ? Severity::Warning : Severity::Info,
                    is_a_sample ? Confidence::Medium : Confidence::High);
  finding.cause = cause;
  finding.seconds_lost = share * (is_a_sample ? gpu.active_seconds() : trace.time.seconds());
  if (share < 1) finding.speedup = 1 / (1 - share);
  finding.facts = {{Fact::TracedSeconds, trace.time.seconds()}, {Fact::TimeShare, share}, {Fact::Rank, trace.rank}};
  return finding;
}

double idle_seconds_in(const KernelTotals& trace, std::initializer_list<IdleCause> causes) {
  double seconds = 0;
  for (const IdleTime& time : trace.idle) seconds += std::ranges::count(causes, time.cause) > 0 ? time.seconds : 0;
  return seconds;
}

KernelTime computing_kernels(const KernelTotals& trace) {
  KernelTime all;
  for (const KernelTime& time : trace.kernels) {
    if (time.kernel->kernel_class != KernelClass::Collective) all.add(time);
  }
  return all;
}

std::optional<double> sm_coverage_of(const KernelTotals& trace) {
  const KernelTime all = computing_kernels(trace);
  const auto each = all.sm_coverage.value();
  if (!each || all.sm_coverage.seconds < all.seconds / 2 || trace.time.compute <= 0) return std::nullopt;
  return std::min(1.0, *each * std::max(1.0, all.seconds / trace.time.compute));
}

std::vector<KernelTime> kernels_by_name(std::span<const GpuRun> gpus) {
  std::map<std::tuple<std::string_view, KernelClass, Arithmetic>, KernelTime> by_name;
  for (const GpuRun& gpu : gpus) {
    for (const KernelTime& time : trace_of(gpu).kernels) {
      const Kernel& kernel = *time.kernel;
      by_name.try_emplace({kernel.name, kernel.kernel_class, kernel.arithmetic}, KernelTime{time.kernel})
          .first->second.add(time);
    }
  }
  std::vector<KernelTime> kernels;
  kernels.reserve(by_name.size());
  for (auto& [key, time] : by_name) kernels.push_back(std::move(time));
  std::ranges::stable_sort(kernels, std::greater{}, &KernelTime::seconds);
  return kernels;
}

ClassSeconds seconds_by_class(std::span<const KernelTime> kernels) {
  ClassSeconds seconds{};
  for (const KernelTime& time : kernels) seconds[static_cast<size_t>(time.kernel->kernel_class)] += time.seconds;
  return seconds;
}

bool has_a_small_grid(const KernelTime& time) {
  return time.kernel->kernel_class != KernelClass::Collective && below(time.sm_coverage.value(), kSmallGrid);
}

std::vector<double> step_lengths(const Run& run) {
  std::vector<double> lengths;
  for (const GpuRun& gpu : run.gpus) {
    for (const TracedStep& step : trace_of(gpu).steps) lengths.push_back(step.time.seconds());
  }
  std::ranges::sort(lengths);
  return lengths;
}

}  // namespace gpuwhy::diagnose
