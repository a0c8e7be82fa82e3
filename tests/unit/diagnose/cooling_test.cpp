#include "support.h"

// The causes of cooling-degraded, each beside what looks like it and is not.
namespace gpuwhy {
namespace {

using Gpu = sources::SimulatedGpu;
using Chassis = sources::SimulatedChassis;

diagnose::Diagnosis with_chassis(double celsius, double busy, const std::function<void(Chassis&, int)>& change) {
  return diagnosis_of({.gpus = 2,
                       .seconds = 30,
                       .script =
                           [=](Gpu& gpu, int index, int) {
                             if (busy == 0) gpu = {.busy = 0, .memory_gib = 0, .command = ""};
                             gpu.celsius = celsius;
                             gpu.job = std::to_string(index);
                           },
                       .chassis = change});
}

std::string at_temperatures(std::vector<double> celsius, int seconds = 180, std::vector<double> watts = {}) {
  return verdict(diagnosis_of({static_cast<int>(celsius.size()), seconds, [&](Gpu& gpu, int index, int) {
                                 gpu.job = std::to_string(index);
                                 gpu.celsius = celsius[index];
                                 if (!watts.empty()) gpu.kernels.watts = watts[index];
                               }}));
}

TEST(Cooling, AHealthyChassisIsQuiet) {
  EXPECT_EQ(verdict(with_chassis(81, 1, [](Chassis&, int) {})), "");
}

TEST(Cooling, AFanThatTheBmcCallsFailedIsNamedEvenAtIdle) {
  const diagnose::Diagnosis diagnosis = with_chassis(35, 0, [](Chassis& chassis, int) { chassis.fans[4] = {0, 2}; });
  ASSERT_EQ(verdict(diagnosis), "cooling-degraded/fan-failed");
  EXPECT_EQ(view::wording_of(diagnosis.findings[0]).summary, "A fan has failed: Fan 5.");
  EXPECT_TRUE(diagnosis.findings[0].severity == Severity::Critical);
}

TEST(Cooling, AFanThatHasRecoveredIsOnlyAWarning) {
  const diagnose::Diagnosis diagnosis = with_chassis(81, 1, [](Chassis& chassis, int second) {
    if (second < 20) chassis.fans[0] = {0, second < 10 ? 0 : 2};
  });
  ASSERT_EQ(verdict(diagnosis), "cooling-degraded/fan-failed");
  EXPECT_TRUE(diagnosis.findings[0].severity == Severity::Warning);
  EXPECT_TRUE(mentions(view::wording_of(diagnosis.findings[0]).evidence, "recovered"));
}

TEST(Cooling, AStillChassisFanCountsOnlyUnderLoadAndHeat) {
  const auto still = [](Chassis& chassis, int) { chassis.fans[2].rpm = 0; };
  const diagnose::Diagnosis hot = with_chassis(81, 1, still);
  ASSERT_EQ(verdict(hot), "cooling-degraded/fan-stopped");
  EXPECT_TRUE(mentions({view::wording_of(hot.findings[0]).summary}, "Fan 3"));
  EXPECT_EQ(verdict(with_chassis(62, 1, still)), "");
  EXPECT_EQ(verdict(with_chassis(81, 0, still)), "");
  EXPECT_EQ(verdict(with_chassis(81, 1, [](Chassis& chassis, int) { chassis.fans[2].rpm.reset(); })), "");
}

TEST(Cooling, ACardsOwnFanMayRestWhileItIsCoolAndTakeAMomentToStart) {
  const auto with = [](double celsius, int starts_at) {
    return verdict(diagnosis_of({1, 30, [=](Gpu& gpu, int, int second) {
                                   gpu.celsius = celsius;
                                   gpu.fan_rpm = second < starts_at ? 0 : 1800;
                                 }}));
  };
  EXPECT_EQ(with(85, 99), "cooling-degraded/gpu-fan-stopped");
  EXPECT_EQ(with(58, 99), "");
  EXPECT_EQ(with(81, 5), "");
}

TEST(Cooling, SuppliesAndTheInlet) {
  const diagnose::Diagnosis supply = with_chassis(62, 1, [](Chassis& chassis, int) { chassis.supply_health[1] = 2; });
  ASSERT_EQ(verdict(supply), "cooling-degraded/supply-failed");
  EXPECT_TRUE(mentions({view::wording_of(supply.findings[0]).summary}, "PSU 2"));
  const auto inlet_at = [](double celsius) {
    return verdict(with_chassis(62, 1, [=](Chassis& chassis, int) { chassis.inlet_celsius = celsius; }));
  };
  EXPECT_EQ(inlet_at(30), "");
  EXPECT_EQ(inlet_at(36), "cooling-degraded/hot-inlet(info)");
  EXPECT_EQ(inlet_at(39), "cooling-degraded/hot-inlet");
}

TEST(Cooling, OneGpuFarHotterThanAllItsPeers) {
  EXPECT_EQ(at_temperatures({58, 80, 61, 60}), "cooling-degraded/hotter-than-peers");
  EXPECT_EQ(at_temperatures({58, 80, 61, 60}, 10), "cooling-degraded/hotter-than-peers?");
}

TEST(Cooling, AHealthySpreadIsQuiet) {
  EXPECT_EQ(at_temperatures({56, 78, 57, 80, 55, 77, 58, 79}), "");  // front and rear rows
  EXPECT_EQ(at_temperatures({55, 63, 72, 81}), "");                  // cards in a stack
  EXPECT_EQ(at_temperatures({58, 80}), "");
  EXPECT_EQ(at_temperatures({38, 60, 41, 40}), "");
  // It works harder; and its neighbour in the rear row works less.
  EXPECT_EQ(at_temperatures({64, 80, 64, 64}, 180, {540, 690, 540, 540}), "");
  EXPECT_EQ(at_temperatures({58, 80, 58, 55}, 180, {620, 620, 620, 300}), "");
}

TEST(Cooling, PeersThatAreStillWarmingUpAreNoMeasure) {
  EXPECT_EQ(verdict(diagnosis_of({4, 300,
                                  [](Gpu& gpu, int index, int second) {
                                    gpu.kernels.watts = 620 + second % 3;
                                    gpu.celsius = index == 0 ? 78 : std::min(35 + second / 2, 75);
                                  }})),
            "");
}

}  // namespace
}  // namespace gpuwhy
