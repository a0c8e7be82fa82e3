#include "diagnose/detect/health/gpu_complaints.h"

#include "diagnose/faults/incident.h"
#include "model/faults/complaint.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kShortestErrorSpell = 10;  // seconds; a busy driver fails a reading now and then

}  // namespace

void ComplaintDetector::observe(const GpuWindow& window, const Window& /*all*/) {
  if (!window.gpu->detail(kErrorAnswer).empty()) erring_.merge(window);
}

// Other complaints count only if they still stand: a fabric is in progress for a while at every boot.
void ComplaintDetector::report(const GpuRun& gpu, const Run& run, Findings& findings) const {
  auto complaint = complaint_of(gpu.gpu());
  const bool has_recovered = !complaint && (erring_.seconds >= kShortestErrorSpell || erring_.health == Health::Lost);
  if (has_recovered) complaint = complaint_of(*erring_.gpu);
  if (!complaint) return;
  // Work shows that CUDA has started.
  if (complaint->said.starts_with("fabric.state") && gpu.latest.work_pattern.worked) return;
  // The fault that made it so is told instead.
  const FaultGroup* fault = fault_behind(run.events.faults(), gpu.gpu().id, gpu.latest.end);
  if (complaint->cause == Cause::NeedsReset && fault != nullptr && !fault->before_start &&
      fault->meaning.remedy >= complaint->remedy)
    return;

  const bool is_stopped = complaint->stops_work && !has_recovered && !gpu.latest.work_pattern.worked;
  const bool is_of_errors = complaint->cause == Cause::NeedsReset && !erring_.empty();
  Finding finding = finding_about(is_of_errors ? erring_ : gpu.whole, FindingId::GpuFault,
                                  is_stopped ? Severity::Critical : Severity::Warning,
                                  complaint->is_inferred ? Confidence::Medium : Confidence::High);
  finding.cause = complaint->cause;
  finding.job = complaint->cause == Cause::NeedsReset ? JobKey::parse(gpu.gpu().id) : JobKey();
  finding.facts = {{Fact::FaultName, complaint->what},
                   {Fact::DriverSays, complaint->said},
                   {Fact::RemedyNeeded, name_of(has_recovered ? Remedy::Watch : complaint->remedy)},
                   {Fact::Vendor, gpu.gpu().vendor}};
  if (has_recovered) finding.facts.set({{Fact::HasRecovered, true}, {Fact::Seconds, erring_.seconds}});
  findings.push_back(std::move(finding));
}

}  // namespace gpuwhy::diagnose
