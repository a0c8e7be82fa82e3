#include "diagnose/resolve/traced_findings.h"

#include <map>

#include "diagnose/kernels/traced.h"
#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {
namespace {

using enum FindingId;
using OfOneGpu = std::vector<const Finding*>;

bool is_about_gaps(const Finding& finding) {
  return is_in(FindingFamily::Gaps, finding) || finding.facts.text(Fact::Pattern) == "short-kernels";
}

// It names no cause, or guesses one from the power.
bool is_vague(const Finding& finding) { return finding.id == Underused || finding.confidence == Confidence::Low; }

// A watch is longer than its trace, and does not slow the job as tracing does.
bool is_outweighed(const Finding& traced, const OfOneGpu& all, const GpuRun& gpu) {
  const bool has_no_gaps = !gpu.work || gpu.work->utilization >= threshold::kFullyBusy;
  if (is_about_gaps(traced) && (has_no_gaps || traced.id == Underused)) return true;
  return std::ranges::any_of(all, [&](const Finding* other) {
    const bool names_the_gaps =
        is_in(FindingFamily::Gaps, traced) && (other->id == InputStarved || other->id == HostBound);
    return !is_from_a_trace(*other) && !is_vague(*other) && (other->id == traced.id || names_the_gaps);
  });
}

bool is_needless(const Finding& finding, const OfOneGpu& all, const GpuRun& gpu) {
  if (is_only_traced(gpu))
    return !is_from_a_trace(finding) && !is_in(FindingFamily::Health, finding) && finding.id != JobFailed &&
           finding.id != Hang;
  if (is_from_a_trace(finding)) return is_outweighed(finding, all, gpu);
  return is_vague(finding) && std::ranges::any_of(all, [&](const Finding* traced) {
           return is_from_a_trace(*traced) &&
                  (traced->id == finding.id || (finding.id == Underused && is_about_gaps(*traced))) &&
                  !is_outweighed(*traced, all, gpu);
         });
}

}  // namespace

void choose_between_traces_and_readings(Findings& findings, const Run& run) {
  std::map<const GpuRun*, OfOneGpu> by_gpu;
  for (const Finding& finding : findings) {
    const GpuRun* gpu = finding.gpus.empty() ? nullptr : run.find(finding.gpus.front()->id);
    if (gpu != nullptr && !gpu->whole.kernels.empty()) by_gpu[gpu].push_back(&finding);
  }
  if (by_gpu.empty()) return;
  std::vector<bool> needless(findings.size());
  for (const auto& [gpu, all] : by_gpu) {
    for (const Finding* finding : all) needless[finding - findings.data()] = is_needless(*finding, all, *gpu);
  }
  Findings kept;
  for (size_t i = 0; i < findings.size(); ++i) {
    if (!needless[i]) kept.push_back(std::move(findings[i]));
  }
  findings = std::move(kept);
}

}  // namespace gpuwhy::diagnose
