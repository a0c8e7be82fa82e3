#include "diagnose/detect/health/memory_errors.h"

#include "diagnose/faults/incident.h"

namespace gpuwhy::diagnose {
namespace {

// A sound GPU corrects a few errors a day, and one that was failing was reported at 17,000 a second. Not tuned on
// recordings: the line is drawn well clear of both.
constexpr double kFewestCorrectedErrors = 100;
constexpr double kCorrectedErrorsPerSecond = 1;

struct Sign {
  Severity severity;
  Remedy remedy;
  const char* name;
  Facts facts;
};

// The worst first.
std::vector<Sign> signs_on(const GpuRun& gpu, const Run& run) {
  const StatSet<Metric>& metrics = gpu.whole.metrics;
  std::vector<Sign> signs;
  if (metrics.max(Metric::RemapFailed) > 0.0)
    signs.push_back({Severity::Critical, Remedy::Replace, "remap-failed", {{Fact::HasFailedRemap, true}}});
  if (const double fresh = std::round(metrics.sum(Metric::EccUncorrected).value_or(0)); fresh > 0) {
    signs.push_back({Severity::Critical, Remedy::Reset, "uncorrected", {{Fact::Uncorrected, fresh}}});
  } else if (const double old = run.events.faults().uncorrected_errors(gpu.gpu().id); old > 0) {
    signs.push_back({Severity::Warning, Remedy::Reset, "earlier-uncorrected", {{Fact::EarlierUncorrected, old}}});
  }
  const Stat* corrected = metrics.find(Metric::EccCorrected);
  if (corrected != nullptr && corrected->sum >= kFewestCorrectedErrors && corrected->max >= kCorrectedErrorsPerSecond) {
    signs.push_back({Severity::Warning,
                     Remedy::Watch,
                     "corrected",
                     {{Fact::Corrected, corrected->sum},
                      {Fact::CorrectedRate, corrected->max},
                      {Fact::CorrectedSeconds, corrected->seconds}}});
  }
  if (metrics.last(Metric::RemapPending) > 0.0)
    signs.push_back({Severity::Info, Remedy::None, "remap-pending", {{Fact::HasPendingRemap, true}}});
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
  if (finding->severity == Severity::Info || worst.remedy == Remedy::Replace) {
    finding->severity = worst.severity;
    finding->facts.set({{Fact::MemoryErrorSign, worst.name}, {Fact::RemedyNeeded, name_of(worst.remedy)}});
  }
  for (const Sign& sign : signs) {
    for (const auto& [fact, value] : sign.facts.all()) finding->facts.set(fact, value);
  }
}

}  // namespace gpuwhy::diagnose
