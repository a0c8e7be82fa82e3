#include "as_logged.h"

namespace gpuwhy {
namespace {

using Gpu = sources::SimulatedGpu;
using enum Metric;

std::string after_filling(int gpus, const std::string& product, double gib_before, double gib_after) {
  const auto script = [=](Gpu& gpu, int, int second) {
    gpu.memory_gib = second < 30 ? gib_before : gib_after;
    if (second >= 30) spin(gpu);
  };
  return verdict(diagnosis_of_log({gpus, 150, script},
                                  {Utilization, MemoryBusy, MemoryUsed, MemoryTotal, Power, PowerLimit}, product));
}

TEST(MemorySpill, IsAFallInPowerAsTheMemoryFillsOnACardThatCanSpill) {
  const std::string desktop = "NVIDIA GeForce RTX 9090";
  EXPECT_EQ(after_filling(1, desktop, 70, 78), "memory-spill");
  EXPECT_EQ(after_filling(1, desktop, 50, 60), "hang");
  EXPECT_EQ(after_filling(1, desktop, 78, 78), "hang");
  EXPECT_EQ(after_filling(2, desktop, 70, 78), "hang");
  EXPECT_EQ(after_filling(1, "NVIDIA H200", 70, 78), "hang");
}

TEST(MemorySpill, IsNotDecodingThatKeepsTheCardsOwnMemoryBusy) {
  const auto script = [](Gpu& gpu, int, int second) {
    gpu.memory_gib = second < 30 ? 70 : 78;
    if (second >= 30) gpu.kernels = {.memory_busy = 0.6, .watts = 300};
  };
  EXPECT_EQ(
      answer(diagnosis_of_log({1, 150, script}, {Utilization, MemoryBusy, MemoryUsed, MemoryTotal, Power, PowerLimit},
                              "NVIDIA GeForce RTX 9090")),
      "healthy");
}

TEST(StrayContext, IsASmallShareOfARanksMemoryOnAnotherRanksGpu) {
  const auto with = [](double stray_gib, bool one_job) {
    return diagnosis_of({3, 10, [=](Gpu& gpu, int index, int) {
                           if (index > 0) gpu.stray_gib = stray_gib;
                           if (!one_job) gpu.job = std::to_string(index);
                         }});
  };
  ASSERT_EQ(answer(with(0.5, true)), "healthy: stray-context(info)");
  EXPECT_EQ(with(0.5, true).findings[0].facts.numbers(Fact::StrayPids), (std::vector<double>{18311, 18411}));
  EXPECT_EQ(verdict(with(18, true)), "");
  EXPECT_EQ(verdict(with(0.5, false)), "");
}

}  // namespace
}  // namespace gpuwhy
