#include "as_logged.h"
#include "sources/demo/demo.h"

// What the shape of the idle time shows, where nothing is known of the host.
namespace gpuwhy {
namespace {

using Gpu = sources::SimulatedGpu;
using enum Metric;

const Columns kColumns{Utilization, MemoryUsed, Power};

diagnose::Diagnosis stopping_when(const std::function<bool(int second)>& is_stopped, double memory_gib = 41) {
  return diagnosis_of_log({1, 600,
                           [&](Gpu& gpu, int, int second) {
                             if (is_stopped(second)) gpu = {.busy = 0, .memory_gib = memory_gib};
                           }},
                          kColumns);
}

TEST(PeriodicStalls, NameTheGpuThatTheOthersWaitForAndCountTheirTime) {
  const diagnose::Diagnosis diagnosis = diagnosis_of_log({4, 330,
                                                          [](Gpu& gpu, int index, int second) {
                                                            if (second % 100 < 30) return;
                                                            spin(gpu);
                                                            if (index == 1) gpu.busy = 0;
                                                          }},
                                                         kColumns, "");
  ASSERT_EQ(answer(diagnosis), "problem: periodic-stalls");
  EXPECT_EQ(gpus_label(diagnosis.findings[0].gpus), "GPU 1");
  EXPECT_EQ(gpus_label(diagnosis.findings[0].waiting_gpus), "GPUs 0, 2-3");
  EXPECT_NEAR(diagnosis.findings[0].seconds_lost, 4 * 210, 10);
}

TEST(PeriodicStalls, IncludeOneRankThatEvaluatesForAll) {
  const diagnose::Diagnosis diagnosis = diagnosis_of_log({4, 1000,
                                                          [](Gpu& gpu, int index, int second) {
                                                            if (second % 300 >= 200 && index > 0) spin(gpu);
                                                          }},
                                                         kColumns);
  ASSERT_EQ(answer(diagnosis), "problem: periodic-stalls");
  EXPECT_EQ(gpus_label(diagnosis.findings[0].gpus), "GPU 0");
  EXPECT_TRUE(diagnosis.findings[0].facts.is(Fact::WorksAlone));
  EXPECT_NEAR(diagnosis.findings[0].facts.number(Fact::TimeShare).value_or(0), 0.3, 0.01);
  EXPECT_NEAR(diagnosis.findings[0].seconds_lost, 3 * 300, 10);
}

TEST(PeriodicStalls, DoNotExcuseAFarLongerOne) {
  const diagnose::Diagnosis diagnosis = diagnosis_of_log({2, 900,
                                                          [](Gpu& gpu, int index, int second) {
                                                            if (second < 400 && second % 100 < 80) return;
                                                            spin(gpu);
                                                            if (index == 0) gpu.busy = 0;
                                                          }},
                                                         kColumns);
  EXPECT_EQ(diagnosis.findings.at(0).id, FindingId::Hang);
}

TEST(PeriodicStalls, OfOneGpuMustBeRegularAndInOneRun) {
  const auto regular = [](int second) { return second % 100 >= 80; };
  const diagnose::Diagnosis diagnosis = stopping_when(regular);
  ASSERT_EQ(verdict(diagnosis), "periodic-stalls");
  EXPECT_NEAR(diagnosis.findings[0].facts.number(Fact::Interval).value_or(0), 100, 1);
  EXPECT_FALSE(contains(verdict(stopping_when(regular, 0)), "periodic"));
  const auto irregular = [](int second) { return std::ranges::count(std::array{1, 3, 5, 20, 27}, second / 20) > 0; };
  EXPECT_FALSE(contains(verdict(stopping_when(irregular)), "periodic"));
}

TEST(Rhythm, IsToldOnlyWhereTheReadingsHaveOne) {
  const auto period = [](const std::function<bool(int)>& is_stopped) {
    return diagnose::step_period(stopping_when(is_stopped).run.gpus[0].active);
  };
  EXPECT_NEAR(period([](int second) { return second % 10 >= 6; }).value_or(0), 10, 0.1);
  EXPECT_FALSE(period([](int second) { return second < 60 && second % 10 >= 6; }));
}

// A context, then weights that load with blips of work, and then the job.
diagnose::Diagnosis starting_for(int start_up, int work) {
  return diagnosis_of_log({1, 6 + start_up + work,
                           [=](Gpu& gpu, int, int second) {
                             if (second >= 6 + start_up) return;
                             gpu.memory_gib = second < 6 ? 0 : 0.5 + 30.0 * (second - 6) / start_up;
                             gpu.busy = second >= 6 && second % 7 == 0 ? 0.3 : 0;
                           }},
                          kColumns);
}

TEST(SlowStart, IsNotGapsAndWarnsOnlyWhenLong) {
  EXPECT_EQ(answer(starting_for(14, 16)), "healthy");
  EXPECT_EQ(answer(starting_for(100, 60)), "healthy: slow-start(info)");
  EXPECT_EQ(answer(starting_for(100, 600)), "healthy");
  EXPECT_EQ(answer(starting_for(700, 600)), "problem: slow-start");
  EXPECT_NEAR(starting_for(100, 60).run.gpus[0].active_seconds(), 60, 2);
}

TEST(Underused, TellsALevelLoadFromGapsAndNeverPresumesTheLoader) {
  const auto with_step = [](double step) {
    return diagnosis_of_log({1, 60, [=](Gpu& gpu, int, int) { gpu = {.busy = 0.45, .step = step}; }}, kColumns)
        .findings.at(0);
  };
  EXPECT_EQ(with_step(0.01).facts.text(Fact::Pattern), "level");
  EXPECT_TRUE(mentions(view::wording_of(with_step(0.01)).evidence, "launch overhead"));
  EXPECT_EQ(with_step(2).facts.text(Fact::Pattern), "gaps");
  EXPECT_FALSE(mentions(view::wording_of(with_step(2)).advice, "input"));
}

TEST(Underused, IsNoWarningForGpusThatTakeTurns) {
  const auto each_busy = [](double busy, double step) {
    return verdict(
        diagnosis_of_log({4, 60, [=](Gpu& gpu, int, int) { gpu = {.busy = busy, .step = step}; }}, kColumns));
  };
  EXPECT_EQ(each_busy(0.24, 0.01), "underused(info)");
  EXPECT_EQ(each_busy(0.24, 2), "underused");  // their gaps come together
  EXPECT_EQ(each_busy(0.45, 0.01), "underused");
}

}  // namespace
}  // namespace gpuwhy
