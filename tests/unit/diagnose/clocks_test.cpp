#include "as_logged.h"

namespace gpuwhy {
namespace {

using Gpu = sources::SimulatedGpu;
using enum Metric;

const Columns kNoLimits{Utilization, MemoryBusy, Power, SmClock};
const Columns kNoDefault{Utilization, MemoryBusy, Power, PowerLimit, SmClock, SmClockMax};

sources::Simulation running_at(std::function<double(int second)> mhz, double watts = 300) {
  return {1, 120, [mhz = std::move(mhz), watts](Gpu& gpu, int, int second) {
            gpu.clock_mhz = mhz(second);
            gpu.kernels.watts = watts + 12 * (second % 3);
          }};
}

sources::Simulation capped(std::function<double(int second)> limit, double mhz, double draw = 1) {
  return {1, 120, [limit = std::move(limit), mhz, draw](Gpu& gpu, int, int second) {
            gpu.power_limit = limit(second);
            gpu.kernels.watts = draw * gpu.power_limit;
            gpu.clock_mhz = mhz + 15 * (second % 3);
            gpu.throttle_reasons = 0x4;
          }};
}

TEST(LowClock, ShowsAgainstTheRatingOrNothingAtAll) {
  EXPECT_EQ(answer(diagnosis_of_log(running_at([](int) { return 1005; }), kNoLimits)), "problem: clocks-limited");
  EXPECT_EQ(answer(diagnosis_of_log(running_at([](int) { return 810; }), kNoLimits, "")), "problem: clocks-limited");
}

TEST(LowClock, ThatFallsAtUnchangedPowerMayBeAnOrdinaryCap) {
  const auto falls = [](double later_watts) {
    const auto script = [=](Gpu& gpu, int, int second) {
      gpu.clock_mhz = second < 40 ? 1900 : 600 + 15 * (second % 5);
      gpu.kernels.watts = (second < 40 ? 300 : later_watts) + 12 * (second % 3);
    };
    return answer(diagnosis_of_log({1, 120, script}, kNoLimits, ""));
  };
  EXPECT_EQ(falls(180), "problem: clocks-limited");
  EXPECT_EQ(falls(300), "inconclusive");
}

TEST(LowClock, CostsADesktopCardOnlyWhatItCouldHaveReached) {
  const auto lost = [](const std::string& product) {
    return diagnosis_of_log(running_at([](int) { return 990; }), kNoDefault, product).findings.at(0).seconds_lost;
  };
  EXPECT_NEAR(lost("NVIDIA H100 80GB HBM3"), 120 * 0.5, 2);
  EXPECT_NEAR(lost("NVIDIA RTX 9000"), 120 * 0.375, 2);
}

TEST(LowClock, IsNotHiddenByOneStrayReading) {
  const diagnose::Diagnosis diagnosis =
      diagnosis_of_log(running_at([](int second) { return second == 50 ? 1215 : 1200; }), kNoDefault);
  ASSERT_EQ(answer(diagnosis), "problem: clocks-limited");
  EXPECT_EQ(diagnosis.findings[0].facts.number(Fact::Clock), 1200e6);
}

TEST(LowClock, ThatMovesAndHasNoSureCauseIsStillNotHealthy) {
  const diagnose::Diagnosis diagnosis =
      diagnosis_of_log(running_at([](int second) { return 1150 + 15 * (second % 7); }), kNoLimits);
  EXPECT_EQ(answer(diagnosis), "inconclusive");
  EXPECT_EQ(diagnosis.assessment.overall.doubt, diagnose::Doubt::LowClock);
}

TEST(LowClock, IsNotADesktopCardUnderTheMaximumThatItNeverReaches) {
  const sources::Simulation at_70_percent = running_at([](int) { return 1395; }, 450);
  EXPECT_EQ(answer(diagnosis_of_log(at_70_percent, kNoDefault, "NVIDIA RTX 9000")), "healthy");
  EXPECT_EQ(answer(diagnosis_of_log(at_70_percent, kNoDefault)), "problem: clocks-limited");
}

TEST(LowClock, IsNotBlamedOnHeatInAColdGpu) {
  const auto at = [](double celsius) {
    return diagnosis_of({1, 30, [=](Gpu& gpu, int, int) {
                           gpu.celsius = celsius;
                           gpu.clock_mhz = 210;
                           gpu.kernels.watts = 150;
                           gpu.throttle_reasons = 0x20;
                         }});
  };
  ASSERT_EQ(verdict(at(38)), "clocks-limited");
  EXPECT_EQ(at(38).findings[0].facts.texts(Fact::FalseFlags), std::vector<std::string>{"thermal"});
  EXPECT_EQ(verdict(at(80)), "thermal-throttling");
}

TEST(LowClock, IsBlamedOnHeatInAHotGpuWithNoThrottleReasons) {
  const auto script = [](Gpu& gpu, int, int second) {
    if (second < 30) return;
    gpu.celsius = 88;
    gpu.clock_mhz = 800 + 15 * (second % 9);
    gpu.kernels.watts = 300 + 12 * (second % 3);
  };
  EXPECT_EQ(answer(diagnosis_of_log({1, 200, script}, {Utilization, Power, SmClock, Temperature})),
            "problem: thermal-throttling");
}

TEST(PowerCap, IsNormalOnlyAtTheFullLimitWithMostOfTheClockLeft) {
  const auto sign = [](const sources::Simulation& simulation, const std::string& product) {
    Columns columns = kNoDefault;
    columns.push_back(ThrottlePowerCap);
    const diagnose::Diagnosis diagnosis = diagnosis_of_log(simulation, columns, product);
    return answer(diagnosis) + " " + diagnosis.findings.at(0).facts.text(Fact::CapSign);
  };
  const auto full = [](int) { return 700; };
  EXPECT_EQ(sign(capped(full, 1500), ""), "healthy: power-capped(info) ");
  EXPECT_EQ(sign(capped(full, 800), ""), "problem: power-capped costs-clock");
  EXPECT_EQ(sign(capped(full, 1150, 0.6), ""), "problem: power-capped under-limit");
  EXPECT_EQ(sign(capped([](int second) { return second < 20 ? 700 : 400; }, 1500), ""),
            "problem: power-capped/lowered-limit changed");
  EXPECT_EQ(sign(capped([](int) { return 400; }, 1500), "NVIDIA H200"),
            "problem: power-capped/lowered-limit below-rating");
}

TEST(PowerCap, ThatOnlyFlatPowerShowsAccountsForAMovingClock) {
  const auto script = [](Gpu& gpu, int, int second) {
    gpu.kernels.watts = 397;
    gpu.clock_mhz = second == 0 ? 1980 : 900 + 60 * (second / 10 % 6);
  };
  EXPECT_EQ(answer(diagnosis_of_log({1, 120, script}, kNoLimits, "")), "inconclusive: power-capped(info)");
}

TEST(PowerCap, IsNotTheCauseWhenTheSensorReadsTheImpossible) {
  const auto bogus_for = [](int seconds) {
    return verdict(diagnosis_of({1, 60, [=](Gpu& gpu, int, int second) {
                                   if (second >= seconds) return;
                                   gpu.stuck_watts = 5000;
                                   gpu.clock_mhz = 210;
                                   gpu.throttle_reasons = 0x4;
                                 }}));
  };
  EXPECT_EQ(bogus_for(60), "clocks-limited sensor-stuck/power");
  EXPECT_EQ(bogus_for(1), "");
}

}  // namespace
}  // namespace gpuwhy
