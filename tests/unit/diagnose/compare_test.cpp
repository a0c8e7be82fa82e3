#include "diagnose/baseline/compare.h"

#include "as_logged.h"

// A log has no exit status, so a run that is short may have been cut short.
namespace gpuwhy {
namespace {

using Gpu = sources::SimulatedGpu;
using diagnose::Outcome;

// The job runs from 10 s to `end`, and the log goes on for a while.
diagnose::Diagnosis job_until(int end, const std::function<void(Gpu&, int second)>& change = {}) {
  const auto script = [&](Gpu& gpu, int, int second) {
    if (second < 10 || second >= end) {
      gpu = {.busy = 0, .memory_gib = 0};
    } else if (change) {
      change(gpu, second);
    }
  };
  using enum Metric;
  return diagnosis_of_log({1, end + 20, script}, {Utilization, MemoryBusy, MemoryUsed, MemoryTotal, Power});
}

TEST(CompareLogs, AShorterRunThatEndsWellIsBetter) {
  EXPECT_EQ(compare(job_until(900), job_until(400)).outcome, Outcome::Better);
}

TEST(CompareLogs, ARunThatHungIsWorseHoweverShort) {
  const diagnose::Diagnosis hung = job_until(400, [](Gpu& gpu, int second) {
    if (second >= 200) spin(gpu);
  });
  const diagnose::Comparison comparison = compare(job_until(900), hung);
  EXPECT_EQ(comparison.outcome, Outcome::Worse);
  EXPECT_EQ(comparison.severity, Severity::Critical);
  EXPECT_EQ(compare(hung, job_until(900)).outcome, Outcome::Undecided);
}

TEST(CompareLogs, ARunThatMayHaveHungOrCrashedEarlyIsNotFaster) {
  const diagnose::Diagnosis unsure = job_until(400, [](Gpu& gpu, int second) {
    if (second >= 300) gpu.kernels.memory_busy = 0;
    if (second >= 300) gpu.kernels.watts = 290;
  });
  EXPECT_NE(compare(job_until(900), unsure).outcome, Outcome::Better);
  EXPECT_EQ(compare(job_until(900), job_until(60)).outcome, Outcome::Undecided);
}

TEST(CompareLogs, ARunThatEndedAsItsMemoryFilledIsNotFaster) {
  const diagnose::Diagnosis died = job_until(400, [](Gpu& gpu, int second) { gpu.memory_gib = 39 + second / 10.0; });
  EXPECT_NE(compare(job_until(900), died).outcome, Outcome::Better);
}

}  // namespace
}  // namespace gpuwhy
