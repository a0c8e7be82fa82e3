#include "diagnose/resolve/watch_findings.h"

#include "sources/demo/demo.h"
#include "support.h"

namespace gpuwhy {
namespace {

using Gpu = sources::SimulatedGpu;

// Answers at once, with the same baseline for every workload.
class FixedBaselines final : public diagnose::BaselineStore {
 public:
  Duration stretch_length() const override { return 20s; }
  void submit(diagnose::Stretch stretch) override {
    const diagnose::Pace usual{1, 0.55, 1.98e9};
    answers_.push_back({std::move(stretch), {usual, usual, usual}});
  }
  std::vector<diagnose::StretchWithBaseline> take_answers() override { return std::exchange(answers_, {}); }

 private:
  std::vector<diagnose::StretchWithBaseline> answers_;
};

struct Watcher {
  Watcher& add(std::span<const Sample> samples) {
    for (const Sample& sample : samples) findings.add(sample);
    return *this;
  }
  Watcher& add(const sources::Simulation& simulation) { return add(drain(*sources::simulate("test", simulation))); }
  std::string shown() const { return verdict({.findings = findings.shown()}); }

  double seconds_in_windows = 0;
  diagnose::WatchFindings findings{[this](const Window& window) { seconds_in_windows += window.gpus.front().seconds; }};
};

std::vector<Sample> demo_samples(std::string_view name) { return drain(*sources::open_demo(name).value()); }

TEST(WatchFindings, AJobThatStopsIsReportedAfterAMinuteInPlaceOfIdleHeld) {
  const std::vector<Sample> samples = demo_samples("work-stopped");
  Watcher watcher;
  EXPECT_EQ(watcher.add(std::span(samples).first(148)).shown(), "");
  EXPECT_EQ(watcher.add(std::span(samples).subspan(148, 4)).shown(), "work-stopped");
  ASSERT_EQ(watcher.add(std::span(samples).subspan(152)).shown(), "work-stopped");
  EXPECT_DOUBLE_EQ(watcher.findings.shown().front().seconds_lost, 510);
}

TEST(WatchFindings, AJobThatNeverWorkedOrANotebookHasNotStopped) {
  EXPECT_EQ(Watcher().add({1, 200, [](Gpu& gpu, int, int second) { gpu.busy = second < 30 ? 1 : 0; }}).shown(),
            "idle-held?");
  const auto notebook = [](Gpu& gpu, int, int second) {
    gpu.command = "python -m ipykernel_launcher";
    gpu.busy = second < 90 ? 1 : 0;
  };
  EXPECT_EQ(Watcher().add({1, 200, notebook}).shown(), "idle-held?");
}

TEST(WatchFindings, ARankThatStopsWhileTheOthersSpinIsPartOfTheHang) {
  const auto hang = std::ranges::find(sources::demo_scenarios(), "hang", &sources::DemoScenario::name)->script;
  const auto later = [&](Gpu& gpu, int index, int second) { hang(gpu, index, second - 70); };
  EXPECT_EQ(Watcher().add({4, 240, later}).shown(), "hang");
}

TEST(WatchFindings, ARestartLosesNeitherAStoppedJobNorASecond) {
  const std::vector<Sample> samples = demo_samples("work-stopped");
  Watcher watcher;
  watcher.add(std::span(samples).first(120)).findings.restart();
  EXPECT_DOUBLE_EQ(watcher.seconds_in_windows, 119);
  EXPECT_EQ(watcher.add(std::span(samples).subspan(120, 40)).shown(), "work-stopped");
}

TEST(WatchFindings, AFaultThatLeavesTheGpuFitPassesAfterTenMinutes) {
  const auto one_fault = [](Gpu& gpu, int, int second) {
    if (second == 10) gpu.xid = 13;
  };
  EXPECT_EQ(Watcher().add({1, 600, one_fault}).shown(), "gpu-fault/application");
  EXPECT_EQ(Watcher().add({1, 620, one_fault}).shown(), "");
}

TEST(WatchFindings, ARegressionTakesTwoSlowStretchesInARow) {
  const auto shown_after = [](int seconds, int slow_until) {
    FixedBaselines baselines;
    Watcher watcher;
    watcher.findings.use_baselines(&baselines);
    const auto script = [=](Gpu& gpu, int, int second) { gpu.kernels.tensor = second < slow_until ? 0.35 : 0.55; };
    return watcher.add({1, seconds, script}).shown();
  };
  EXPECT_EQ(shown_after(40, 100), "");
  EXPECT_EQ(shown_after(50, 100), "regression/tensor-rate");
  EXPECT_EQ(shown_after(70, 46), "");
}

}  // namespace
}  // namespace gpuwhy
