#include "base/text.h"
#include "base/units.h"
#include "diagnose/detect/detectors.h"
#include "diagnose/phrases.h"

namespace gpuwhy::diagnose {
namespace {

const std::vector<std::string>& lost_gpu_advice() {
  static const std::vector<std::string> advice{
      "See what the kernel log says of it: sudo journalctl -k | gpuwhy explain -",
      "A reboot usually brings it back. If it recurs, have its power cables, riser and cooling checked."};
  return advice;
}

class GpuLostDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& /*all*/) override {
    if (window.health == Health::Lost) lost_.merge(window);
  }

  void report(const GpuRun& gpu, const Run& run, Findings& findings) const override {
    if (lost_.empty()) return;
    // A log only stops listing a GPU; the driver says that it is lost.
    const bool still_lost = gpu.latest.health == Health::Lost || gpu.latest.health == Health::Unresponsive;
    Finding finding = finding_about(lost_, FindingId::GpuLost, Severity::Critical, Confidence::High);
    finding.seconds_lost = lost_.seconds;
    finding.summary = still_lost
                          ? "This GPU is lost: the driver can no longer reach it."
                          : sprint("This GPU went missing for {}, and came back.", human_duration(lost_.seconds));
    finding.evidence.push_back(lost_.start <= run.start
                                   ? "It gave no readings from the start."
                                   : sprint("Its readings stop at about {}.", run.when(lost_.start)));
    if (gpu.gpu().uuid.empty() && gpu.gpu().pci_address.empty() && gpu.gpu().host.empty() && run.gpus.size() > 1) {
      finding.confidence = Confidence::Medium;
      finding.evidence.emplace_back(
          "The log names GPUs by index alone, and indexes close up when one goes, so it may be an earlier one.");
    }
    finding.advice = lost_gpu_advice();
    if (const FaultGroup* fault = fault_behind(run, gpu.gpu().id, lost_.start)) {
      finding.evidence.push_back(fault_behind_phrase(*fault));
      finding.advice.erase(finding.advice.begin());
    }
    findings.push_back(std::move(finding));
  }

 private:
  GpuWindow lost_;
};

}  // namespace

std::unique_ptr<Detector> make_gpu_lost_detector() { return std::make_unique<GpuLostDetector>(); }

void report_unnamed_lost_gpu(const Run& run, Findings& findings) {
  constexpr int kFewestTicks = 3;  // one slow row can split a tick into two short ones
  for (const EventGroup& group : run.events.groups()) {
    if (group.first.kind != EventKind::GpuCountFell || group.longest_run < kFewestTicks) continue;
    findings.push_back({
        .id = FindingId::GpuLost,
        .severity = Severity::Critical,
        .confidence = Confidence::Medium,
        .start = group.first.time,
        .end = group.latest.time,
        .seconds_lost = group.seconds,
        .summary =
            sprint("A GPU went missing: for {} readings the log lists only {} GPUs.", group.count, group.first.code),
        .evidence = {sprint("That is from {} to {}.", run.when(group.first.time), run.when(group.latest.time)),
                     "The log does not name its GPUs, so it cannot show which one, and in that time the later GPUs' "
                     "rows count for their neighbours."},
        .advice = lost_gpu_advice(),
    });
  }
  for (const EventGroup& group : run.events.groups()) {
    if (group.first.kind != EventKind::GpuUnreachable) continue;
    const std::string evidence =
        sprint("After {}, nvidia-smi says: {}", run.when(group.first.time), as_sentence(group.first.text));
    if (const auto known = std::ranges::find(findings, FindingId::GpuLost, &Finding::id); known != findings.end()) {
      known->evidence.push_back(evidence);
      continue;
    }
    findings.push_back({.id = FindingId::GpuLost,
                        .severity = Severity::Critical,
                        .confidence = Confidence::High,
                        .start = group.first.time,
                        .end = group.latest.time,
                        .summary = "A GPU was lost: the driver could no longer reach it.",
                        .evidence = {evidence},
                        .advice = lost_gpu_advice()});
  }
}

}  // namespace gpuwhy::diagnose
