#include "base/sprint.h"
#include "diagnose/detect/detector.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kMostSpinning = 0.1;  // of the run; a GPU that waits for others looks smaller than its job
constexpr double kOversized = 600;
constexpr double kOversizedSuspicion = 60;
constexpr double kSliceMemory = 0.85;  // of a profile's nominal size, of which about 95% is usable
constexpr double kSliceCompute = 0.80;

struct MigProfile {
  int slices;  // of the GPU's compute
  int gigabytes;
};

struct MigFamily {
  std::string_view name;  // how the product's name begins
  double least_gib;       // of total memory, where one name comes in several sizes
  int slices;
  std::array<MigProfile, 4> profiles;  // those up to half of the GPU, smallest first
};

constexpr auto kFamilies = std::to_array<MigFamily>({
    {"NVIDIA H200", 0, 7, {{{1, 18}, {1, 35}, {2, 35}, {3, 71}}}},
    {"NVIDIA H100", 90, 7, {{{1, 12}, {1, 24}, {2, 24}, {3, 47}}}},
    {"NVIDIA H100", 0, 7, {{{1, 10}, {1, 20}, {2, 20}, {3, 40}}}},
    {"NVIDIA A100", 70, 7, {{{1, 10}, {1, 20}, {2, 20}, {3, 40}}}},
    {"NVIDIA A100", 0, 7, {{{1, 5}, {1, 10}, {2, 10}, {3, 20}}}},
    {"NVIDIA A30", 0, 4, {{{1, 6}, {2, 12}}}},
});

const MigFamily* family_of(const GpuRun& gpu) {
  const auto total = gpu.whole.metrics.max(Metric::MemoryTotal);
  const auto* found = std::ranges::find_if(kFamilies, [&](const MigFamily& family) {
    return gpu.gpu().name.starts_with(family.name) && at_least(total, family.least_gib * kGiB);
  });
  return found == kFamilies.end() || gpu.gpu().instance ? nullptr : found;
}

void report_oversized(const Run& run, Findings& findings) {
  for (const GpuRun& gpu : run.gpus) {
    const GpuWindow& active = gpu.active;
    const bool counters = has_activity_counters(active);
    const MigFamily* family = family_of(gpu);
    const auto peak = gpu.whole.metrics.max(Metric::MemoryUsed);
    if (family == nullptr || !peak || !gpu.work ||
        gpu.work->seconds < (counters ? kOversizedSuspicion : kOversized) - 1)
      continue;
    // MIG slices cannot talk to each other, and a coarse log mixes many jobs.
    if (run.gpus_of(active.job()).size() > 1 || resolution(active) >= threshold::kCoarseSampling ||
        active.share(State::Spinning) > kMostSpinning)
      continue;
    // While it is busy: bursts that fill the GPU would be that much slower on a slice.
    const double need = counters ? larger(active.mean(Metric::SmActive), active.mean(Metric::DramActive)).value_or(1) /
                                       active.mean(Metric::Utilization).value_or(1)
                                 : active.metrics.max(Metric::Utilization).value_or(1);
    const auto* profile = std::ranges::find_if(family->profiles, [&](const MigProfile& candidate) {
      return *peak <= kSliceMemory * candidate.gigabytes * kGiB &&
             need <= kSliceCompute * candidate.slices / family->slices;
    });
    if (profile == family->profiles.end()) continue;

    const bool suspected = gpu.work->seconds < kOversized - 1;
    Finding finding = finding_about(active, FindingId::Oversized, Severity::Info,
                                    counters && !suspected ? Confidence::Medium : Confidence::Low);
    finding.suspected = suspected;
    finding.facts = {{Fact::MigProfile, sprint("{}g.{}gb", profile->slices, profile->gigabytes)},
                     {Fact::MigSlices, profile->slices},
                     {Fact::GpuSlices, family->slices},
                     {Fact::MemoryUsed, peak},
                     {Fact::ComputeNeed, need},
                     {Fact::HasCounters, counters}};
    findings.push_back(std::move(finding));
  }
}

}  // namespace

template <>
Detectors detectors_of<FindingId::Oversized>() {
  return {.of_the_run = {report_oversized}};
}

}  // namespace gpuwhy::diagnose
