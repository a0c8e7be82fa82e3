#include "base/units.h"
#include "diagnose/detect/detectors.h"
#include "diagnose/phrases.h"

namespace gpuwhy::diagnose {

void report_driver_unresponsive(const Run& run, Findings& findings) {
  std::vector<std::string> told;
  for (const EventGroup& group : run.events.groups()) {
    const Event& event = group.first;
    if (event.kind != EventKind::DriverStalled && event.kind != EventKind::DriverCrashed) continue;
    const GpuRun* gpu = run.find(event.entity);
    const bool recovered =
        gpu != nullptr
            ? gpu->latest.health == Health::Ok
            : std::ranges::any_of(run.gpus, [](const GpuRun& any) { return any.latest.health == Health::Ok; });
    Finding finding{
        .id = FindingId::DriverUnresponsive,
        .cause = event.kind == EventKind::DriverStalled ? Cause::Stalled : Cause::Crashed,
        .severity = recovered ? Severity::Warning : Severity::Critical,
        .confidence = Confidence::High,
        .start = event.time,
        .end = recovered ? group.latest.time : std::max(run.end, group.latest.time),
        .summary =
            event.kind == EventKind::DriverStalled ? "The driver stopped answering." : "The driver's library crashed.",
        .evidence = {sprint("At {}, {}.", run.when(event.time), driver_fault_phrase(event))},
        .advice = {"See what the kernel log says of it: sudo journalctl -k | gpuwhy explain -",
                   "If other tools hang on it too, move the jobs; the GPU needs a reset, or the machine a reboot."}};
    if (gpu != nullptr) finding.gpus = {gpu->whole.gpu};
    if (const FaultGroup* fault = fault_behind(run, event.entity, event.time)) {
      finding.evidence.push_back(fault_behind_phrase(*fault));
      finding.advice.erase(finding.advice.begin());
    }
    if (group.count > 1) finding.evidence.push_back(sprint("It happened {} times.", group.count));
    if (recovered) finding.evidence.emplace_back("It has answered again since.");
    findings.push_back(std::move(finding));
    told.push_back(event.entity);
  }
  // The event itself may lie before --since, or in a damaged frame.
  for (const GpuRun& gpu : run.gpus) {
    // After a few faults in a row, all of a machine's GPUs are left alone.
    const auto covers_it = [&](const std::string& id) {
      const GpuRun* named = run.find(id);
      return named == nullptr || named->gpu().host == gpu.gpu().host;
    };
    if (gpu.whole.health != Health::Unresponsive || std::ranges::any_of(told, covers_it)) continue;
    Finding finding = finding_about(gpu.whole, FindingId::DriverUnresponsive, Severity::Critical, Confidence::High);
    finding.summary = "The driver stopped answering.";
    finding.evidence = {"This GPU could not be read for some or all of the time."};
    finding.advice = {"See what the kernel log says of it: sudo journalctl -k | gpuwhy explain -"};
    findings.push_back(std::move(finding));
  }
}

}  // namespace gpuwhy::diagnose
