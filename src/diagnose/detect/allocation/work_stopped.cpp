#include <map>
#include <tuple>

#include "diagnose/detect/common_facts.h"
#include "diagnose/detect/detector.h"
#include "diagnose/window/process_kinds.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kLeastWork = 60;     // seconds; less may be only loading a model
constexpr double kShortestStop = 60;  // seconds; evaluations and checkpoints are mostly shorter
constexpr double kTimesItsOwnPauses = 2;
constexpr double kLongestExcused = 450;  // seconds; one long stop does not excuse the next for ever

// The main process of one GPU.
struct ProcessActivity {
  std::string client_id;
  double worked_seconds = 0;
  double longest_pause = 0;  // after which it went on
  GpuWindow pause;

  bool has_stopped() const {
    const double usual = std::min(kTimesItsOwnPauses * longest_pause, kLongestExcused);
    return worked_seconds >= kLeastWork && pause.seconds >= std::max(kShortestStop, usual);
  }
};

Finding describe_stop(const ProcessActivity& activity) {
  const GpuWindow& pause = activity.pause;
  const Entity& process = pause.processes.front().described();
  Finding finding = finding_about(pause, FindingId::WorkStopped, Severity::Warning, Confidence::Medium);
  finding.seconds_lost = pause.seconds;
  finding.facts = {{Fact::Seconds, pause.seconds}, {Fact::WorkedSeconds, activity.worked_seconds}};
  add_process_facts(finding.facts, process, 60);
  add_where(finding, activity.pause);
  return finding;
}

// A job that was working, is still there, and has stopped.
class WorkStoppedDetector final : public WatchDetector {
 public:
  void observe(const Window& window, BaselineStore* /*baselines*/) override {
    for (const GpuWindow& gpu : window.gpus) {
      if (gpu.state() != State::Unknown) observe_gpu(gpu);
    }
  }

  void report(Findings& findings) const override {
    Findings by_job;
    for (const auto& [id, activity] : by_gpu_) {
      if (!activity.has_stopped()) continue;
      const GpuWindow& pause = activity.pause;
      const auto same_job = std::ranges::find(by_job, pause.job(), &Finding::job);
      if (same_job == by_job.end() || pause.job().empty()) {
        by_job.push_back(describe_stop(activity));
        continue;
      }
      same_job->gpus.push_back(pause.gpu);
      same_job->seconds_lost += pause.seconds;
    }
    for (Finding& finding : by_job) {
      std::ranges::sort(finding.gpus, {}, [](const EntityPtr& gpu) { return std::tie(gpu->host, gpu->index); });
      findings.push_back(std::move(finding));
    }
  }

 private:
  void observe_gpu(const GpuWindow& gpu) {
    if (gpu.processes.empty() || gpu.processes.front().client->graphics_only ||
        works_on_request(gpu.processes.front())) {
      by_gpu_.erase(gpu.gpu->id);
      return;
    }
    ProcessActivity& activity = by_gpu_[gpu.gpu->id];
    if (const std::string& client_id = gpu.processes.front().client->id; activity.client_id != client_id)
      activity = {client_id};
    if (!gpu.work_pattern.worked) {
      activity.pause.merge(gpu);
      return;
    }
    if (activity.worked_seconds >= kLeastWork)
      activity.longest_pause = std::max(activity.longest_pause, activity.pause.seconds);
    activity.worked_seconds += gpu.seconds;
    activity.pause.clear();
  }

  std::map<std::string, ProcessActivity> by_gpu_;
};

}  // namespace

template <>
Detectors detectors_of<FindingId::WorkStopped>() {
  return {.of_a_watch = {make<WorkStoppedDetector, WatchDetector>}};
}

}  // namespace gpuwhy::diagnose
