#include <unistd.h>

#include "collect/job/phase_marks.h"
#include "sources/demo/demo.h"
#include "support.h"

namespace gpuwhy {
namespace {

// The demo's GPU works for the first 0.3 s of each second. `marks` gives the progress file's lines for one second.
std::vector<diagnose::JobPhase> phases_with(const std::function<std::vector<std::string>(double start)>& marks,
                                            int skipped = 0) {
  collect::PhaseMarks reader;
  diagnose::Engine engine(TimeBase::Utc);
  for (Sample& sample : drain(*sources::open_demo("input-starved").value())) {
    if (sample.span == 0s) continue;
    for (const std::string& line : marks(to_seconds(sample.time) - 1)) EXPECT_TRUE(reader.take(line, 0s)) << line;
    reader.add_events(sample);
    if (skipped-- <= 0) engine.add(sample);
  }
  const diagnose::Run run = engine.finish().run;
  return run.job_phases.over(run.gpus);
}

std::string mark(double time, std::string_view name, int pid = getpid()) {
  return sprint("phase {} {:.6f} {}", pid, time, name);
}

TEST(JobPhases, EachHasItsTimeAndItsOwnReadings) {
  const auto phases = phases_with([](double at) { return std::vector{mark(at, "work"), mark(at + 0.3, "load data")}; });
  ASSERT_EQ(phases.size(), 2);
  EXPECT_EQ(phases[0].name, "load data");
  EXPECT_NEAR(phases[0].seconds, 7, 0.01);
  EXPECT_EQ(phases[0].utilization, 0);
  EXPECT_NEAR(phases[1].seconds, 3, 0.01);
  EXPECT_EQ(phases[1].utilization, 1);
}

TEST(JobPhases, OneThatIsShorterThanAReadingHasNoUtilization) {
  const auto phases = phases_with([](double at) { return std::vector{mark(at + 0.11, "log"), mark(at + 0.13, "")}; });
  ASSERT_EQ(phases.size(), 1);
  EXPECT_NEAR(phases[0].seconds, 0.2, 0.001);
  EXPECT_EQ(phases[0].utilization, std::nullopt);
}

TEST(JobPhases, OneLastsUntilItsLastRankLeavesIt) {
  const auto phases = phases_with([](double at) {
    return std::vector{mark(at, "eval"), mark(at + 0.1, "eval", 1), mark(at + 0.2, ""), mark(at + 0.5, "", 1)};
  });
  ASSERT_EQ(phases.size(), 1);
  EXPECT_NEAR(phases[0].seconds, 5, 0.01);
}

TEST(JobPhases, AStretchOfARecordingKnowsThePhaseThatBeganBeforeIt) {
  bool is_first = true;
  const auto once = [&](double at) {
    return std::exchange(is_first, false) ? std::vector{mark(at, "training")} : std::vector<std::string>{};
  };
  const auto phases = phases_with(once, 4);
  ASSERT_EQ(phases.size(), 1);
  EXPECT_NEAR(phases[0].seconds, 5, 0.01);
}

TEST(JobPhases, OtherLinesAreNoMarks) {
  for (const char* line : {"phase=train tokens=5", "phase 1 tokens=5", "phase 0 5 a", "phase 1 1e300 a", "phase 1 -4"})
    EXPECT_FALSE(collect::PhaseMarks().take(line, 0s)) << line;
}

}  // namespace
}  // namespace gpuwhy
