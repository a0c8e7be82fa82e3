#include <map>

#include "diagnose/detect/watch_detector.h"

namespace gpuwhy::diagnose {
namespace {

constexpr int kFewestSlowStretches = 2;  // in a row; one may be an evaluation

struct SlowStretches {
  int count = 0;
  Time start;
  Stretch latest;
  Slowdown slowdown;
};

Finding describe_slowdown(const SlowStretches& slow) {
  const Stretch& stretch = slow.latest;
  const Slowdown& slowdown = slow.slowdown;
  const bool by_tensor = slowdown.by_tensor_rate;
  return {.id = FindingId::Regression,
          .cause = by_tensor ? Cause::TensorRate : Cause::BusyTime,
          .severity = Severity::Warning,
          .confidence = by_tensor ? Confidence::Medium : Confidence::Low,
          .gpus = stretch.gpus,
          .job = stretch.job,
          .start = slow.start,
          .end = stretch.end,
          .facts = {{Fact::Speed, slowdown.speed_ratio},
                    {Fact::Measured, slowdown.activity},
                    {Fact::Usual, slowdown.usual_activity},
                    {Fact::Unit, "ratio"},
                    {Fact::Seconds, to_seconds(stretch.end - stretch.start)},
                    {Fact::EarlierRuns, slowdown.earlier_stretches},
                    {Fact::Hardware, stretch.hardware}}};
}

// A running job that is slower than earlier runs of the same command.
class WorkloadRegressionDetector final : public WatchDetector {
 public:
  void observe(const Window& window, BaselineStore* baselines) override {
    if (baselines == nullptr) {
      workloads_ = {};
      by_job_.clear();
      return;
    }
    for (Stretch& stretch : workloads_.add(window, baselines->stretch_length())) baselines->submit(std::move(stretch));
    for (StretchWithBaseline& answer : baselines->take_answers()) judge(std::move(answer));
    std::erase_if(by_job_, [&](const auto& entry) { return !workloads_.is_running(entry.first); });
  }

  void report(Findings& findings) const override {
    for (const auto& [job, slow] : by_job_) {
      if (slow.count >= kFewestSlowStretches) findings.push_back(describe_slowdown(slow));
    }
  }

 private:
  void judge(StretchWithBaseline answer) {
    const auto slowdown = slowdown_of(answer.stretch.pace, answer.earlier);
    if (!slowdown) {
      by_job_.erase(answer.stretch.job);
      return;
    }
    SlowStretches& slow = by_job_[answer.stretch.job];
    if (slow.count++ == 0) slow.start = answer.stretch.start;
    slow.latest = std::move(answer.stretch);
    slow.slowdown = *slowdown;
  }

  WorkloadWatch workloads_;
  std::map<JobKey, SlowStretches> by_job_;
};

}  // namespace

std::unique_ptr<WatchDetector> make_workload_regression_detector() {
  return std::make_unique<WorkloadRegressionDetector>();
}

}  // namespace gpuwhy::diagnose
