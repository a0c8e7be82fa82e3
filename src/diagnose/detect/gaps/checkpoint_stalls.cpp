#include "diagnose/detect/detectors.h"
#include "diagnose/detect/episodes.h"
#include "diagnose/detect/gaps/gap_cause.h"
#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {
namespace {

using namespace threshold;

double stalled_seconds(const GpuWindow& window) { return window.host.sum(HostSignal::StalledWhileWriting).value_or(0); }

class CheckpointStallsDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& /*all*/) override {
    // Writing before any work is a download or a cache being built.
    const bool stalled = worked_ && at_least(window.host.mean(HostSignal::StalledWhileWriting), 1 - kFullyBusy);
    worked_ = worked_ || window.rhythm.worked;
    if (stalled && stops_.open().empty()) latest_start_ = window.start;
    stops_.observe(window, stalled);
  }

  void report(const GpuRun& gpu, const Run& /*run*/, Findings& findings) const override {
    const EpisodeSum stops = stops_.sum();
    if (stops.count == 0 || !gpu.work || !stalls_come_with_writes(gpu.whole)) return;
    const double lost = stalled_seconds(stops.total);
    const double seconds = std::max(gpu.active_seconds(), to_seconds(stops.total.end - gpu.active.start));
    // One stop at the very end is the model being saved.
    if (stops.count == 1 && stops.total.end >= gpu.active.end && stops_.open().empty()) return;
    const bool recurs = stops.count > 1;
    Finding finding = finding_about(stops.total, FindingId::CheckpointStalls,
                                    recurs && lost >= kCheckpointShare * seconds ? Severity::Warning : Severity::Info,
                                    !recurs           ? Confidence::Low
                                    : stops.count > 2 ? Confidence::High
                                                      : Confidence::Medium);
    finding.suspected = !recurs;
    finding.seconds_lost = lost;
    if (seconds > lost) finding.speedup = seconds / (seconds - lost);
    finding.summary = recurs
                          ? sprint("Stops to write checkpoints: that takes {} of the time.", percent(lost / seconds))
                          : sprint("Stopped for {} while the job wrote, probably a checkpoint.", human_duration(lost));
    if (recurs) {
      finding.evidence.push_back(
          sprint("It stopped {} times, about every {}, for {} each.", stops.count,
                 human_duration(to_seconds(latest_start_ - stops.total.start) / (stops.count - 1)),
                 human_duration(lost / stops.count)));
    }
    const double written = stops.total.host.sum(HostSignal::JobWriteRate).value_or(0);
    finding.evidence.push_back(sprint("The job wrote {}{}, at {}.", human_bytes(written / stops.count),
                                      recurs ? " each time" : "", human_rate(written / lost)));
    finding.advice = {
        "Save in the background (torch.distributed.checkpoint.async_save), to faster storage, or less often."};
    if (!recurs) finding.advice = {"Watch across two checkpoints, with a longer --for, to see what they cost."};
    findings.push_back(std::move(finding));
  }

 private:
  Episodes stops_{[](const GpuWindow& stop) { return stalled_seconds(stop) >= kShortestCheckpoint; }};
  Time latest_start_;
  bool worked_ = false;
};

}  // namespace

std::unique_ptr<Detector> make_checkpoint_stalls_detector() { return std::make_unique<CheckpointStallsDetector>(); }

}  // namespace gpuwhy::diagnose
