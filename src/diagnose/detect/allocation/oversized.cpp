#include "base/text.h"
#include "diagnose/detect/detectors.h"
#include "diagnose/phrases.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {
namespace {

using namespace threshold;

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

}  // namespace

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
    if (run.gpus_of(active.job()).size() > 1 || resolution(active) >= kCoarseSampling ||
        active.share(State::Spinning) > kLossWorthTelling)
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
    finding.summary = sprint("The GPU is larger than the job: it would fit a {}g.{}gb MIG slice.", profile->slices,
                             profile->gigabytes);
    finding.evidence = {sprint("It peaks at {} and needs about {} of the GPU; that slice has {} of {} parts.",
                               human_bytes(*peak), percent(need), profile->slices, family->slices)};
    if (!counters) finding.evidence.emplace_back(kCountersWouldSettle);
    finding.advice = {"Ask for that slice or a smaller GPU, and check that the step time holds."};
    if (suspected)
      finding.advice.emplace_back(
          "Evaluation or a later phase may need more. Watching with --for 10m would settle it.");
    findings.push_back(std::move(finding));
  }
}

}  // namespace gpuwhy::diagnose
