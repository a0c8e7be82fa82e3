#include "diagnose/detect/detector.h"
#include "diagnose/detect/episodes.h"
#include "diagnose/detect/gaps/gap_cause.h"
#include "diagnose/detect/gaps/stops_in_stacks.h"
#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kStalledShare = 1 - threshold::kFullyBusy;  // of a window; more than healthy training loses anyway
constexpr double kShortestCheckpoint = 1;
constexpr double kCheckpointShare = 0.05;  // of the run; less is a fair price for the safety
constexpr double kWorthKnowing = 0.02;

double stalled_seconds(const GpuWindow& window) { return window.host.sum(HostSignal::StalledWhileWriting).value_or(0); }

class CheckpointStallsDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& /*all*/) override {
    // Writing before any work is a download or a cache being built.
    const bool stalled = worked_ && at_least(window.host.mean(HostSignal::StalledWhileWriting), kStalledShare);
    worked_ = worked_ || window.work_pattern.worked;
    if (stalled && stops_.open().empty()) latest_start_ = window.start;
    stops_.observe(window, stalled);
  }

  void report(const GpuRun& gpu, const Run& /*run*/, Findings& findings) const override {
    const EpisodeSum stops = stops_.sum();
    const StopsInStacks seen(gpu, Activity::Checkpoint);
    // Ranks that spin while another saves are idle by no reading, so where writes show more, those count.
    if (auto finding = seen.finding(FindingId::CheckpointStalls, kWorthKnowing, kCheckpointShare);
        finding && finding->seconds_lost >= stalled_seconds(stops.total) / 2) {
      if (const auto written = gpu.active.host.sum(HostSignal::JobWriteRate); stops.count > 0)
        finding->facts.set(Fact::Written, written);
      return findings.push_back(std::move(*finding));
    }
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
    finding.facts = {{Fact::Episodes, stops.count},
                     {Fact::Seconds, lost},
                     {Fact::TimeShare, lost / seconds},
                     {Fact::Interval, ratio(to_seconds(latest_start_ - stops.total.start), stops.count - 1)},
                     {Fact::Written, stops.total.host.sum(HostSignal::JobWriteRate)}};
    add_where(finding, time_in_pauses(stops.total.profile), lost / seconds, stops.total);
    findings.push_back(std::move(finding));
  }

 private:
  Episodes stops_{[](const GpuWindow& stop) { return stalled_seconds(stop) >= kShortestCheckpoint; }};
  Time latest_start_;
  bool worked_ = false;
};

}  // namespace

template <>
Detectors detectors_of<FindingId::CheckpointStalls>() {
  return {.of_each_gpu = {make<CheckpointStallsDetector>}};
}

}  // namespace gpuwhy::diagnose
