#include "diagnose/faults/memory_errors.h"

#include "base/units.h"
#include "diagnose/faults/incident.h"
#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {
namespace {

struct Sign {
  Severity severity;
  Remedy remedy;
  std::string summary;
  std::string evidence;
};

// The worst first.
std::vector<Sign> signs_on(const GpuRun& gpu, const Run& run) {
  const StatSet<Metric>& metrics = gpu.whole.metrics;
  std::vector<Sign> signs;
  if (metrics.max(Metric::RemapFailed) > 0.0) {
    signs.push_back({Severity::Critical, Remedy::Replace, "Memory fault: a bad memory row could not be replaced.",
                     "The driver reports a failed row remap, which is permanent."});
  }
  if (const double fresh = std::round(metrics.sum(Metric::EccUncorrected).value_or(0)); fresh > 0) {
    signs.push_back({Severity::Critical, Remedy::Reset, "Memory fault: ECC could not correct an error.",
                     sprint("The count of uncorrectable errors rose by {:.0f}.", fresh)});
  } else if (const double old = run.events.faults().uncorrected_errors(gpu.gpu().id); old > 0) {
    signs.push_back({Severity::Warning, Remedy::Reset, "Earlier memory fault: ECC could not correct an error.",
                     sprint("The driver has counted {} since it was loaded, and none in this time.",
                            counted(old, "uncorrectable error"))});
  }
  const Stat* corrected = metrics.find(Metric::EccCorrected);
  if (corrected != nullptr && corrected->sum >= threshold::kFewestCorrectedErrors &&
      corrected->max >= threshold::kCorrectedErrorsPerSecond) {
    signs.push_back({Severity::Warning, Remedy::Watch, "Failing memory: ECC is correcting errors at a high rate.",
                     sprint("It corrected {:.0f} in {}, and up to {} a second. Corrected errors do not change results.",
                            corrected->sum, human_duration(corrected->seconds), human_number(corrected->max))});
  }
  if (metrics.last(Metric::RemapPending) > 0.0) {
    signs.push_back({Severity::Info, Remedy::None, "A bad memory row will be replaced at the next reset.",
                     "The driver reports a pending row remap, and keeps jobs off that memory meanwhile."});
  }
  return signs;
}

}  // namespace

void report_memory_errors(const GpuRun& gpu, const Run& run, Findings& findings) {
  const std::vector<Sign> signs = signs_on(gpu, run);
  if (signs.empty()) return;
  auto finding = std::ranges::find_if(findings, [&](const Finding& known) {
    return known.id == FindingId::GpuFault && known.cause == Cause::MemoryFault && concerns(known, gpu.gpu().id);
  });
  if (finding == findings.end()) {
    finding = findings.insert(finding, finding_about(gpu.whole, FindingId::GpuFault, Severity::Info, Confidence::High));
    finding->cause = Cause::MemoryFault;
    finding->job = {};
  }
  // An Xid knows better than a count how far an error reached.
  const Sign& worst = signs.front();
  if (finding->summary.empty() || finding->severity == Severity::Info || worst.remedy == Remedy::Replace) {
    if (!finding->summary.empty()) finding->evidence.insert(finding->evidence.begin(), finding->summary);
    finding->severity = worst.severity;
    finding->summary = worst.summary;
    finding->advice = {worst.remedy == Remedy::None ? "Reset the GPU when it is next free."
                                                    : advice_for(worst.remedy, gpu.gpu())};
  }
  for (const Sign& sign : signs) finding->evidence.push_back(sign.evidence);
}

}  // namespace gpuwhy::diagnose
