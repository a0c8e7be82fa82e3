#include "collect/simulated_device.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include "os/environment.h"
#include "os/output_file.h"
#include "support.h"

namespace gpuwhy::collect {
namespace {

// The wall clock is far from the timeline here, as it is after NTP has stepped it.
class SimulatedDeviceTest : public testing::Test {
 protected:
  static constexpr int kWallSecondsAtStart = 1'000'000;

  void append(const std::string& text) { ASSERT_TRUE(os::append_to_file(file_.path(), text)); }

  void queue(double at, double seconds) { append(sprint("{} {} {}\n", getpid(), kWallSecondsAtStart + at, seconds)); }

  Sample next_second() {
    elapsed_ += 1s;
    Sample sample{Time{5h + elapsed_}, 1s};
    device_.read(sample, Time{std::chrono::seconds{kWallSecondsAtStart} + elapsed_});
    return sample;
  }

  // Of each sixth of the next second.
  std::vector<int> percent_busy() {
    const Sample sample = next_second();
    std::vector<int> percents;
    for (const Reading& reading : sample.observations.front().readings) {
      if (reading.metric == Metric::Utilization) percents.push_back(static_cast<int>(std::lround(100 * reading.value)));
    }
    return percents;
  }

  os::TemporaryFile file_{"test"};
  SimulatedDevice device_{file_.path(), "here", ""};
  Duration elapsed_{};
};

TEST_F(SimulatedDeviceTest, IsBusyForAsLongAsTheJobSays) {
  queue(0.25, 0.25);
  EXPECT_EQ(percent_busy(), (std::vector{0, 50, 100, 0, 0, 0}));
  EXPECT_EQ(percent_busy(), (std::vector{0, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(device_.notes().empty());
}

TEST_F(SimulatedDeviceTest, WorkWaitsForTheWorkBeforeIt) {
  queue(0.5, 0.75);
  queue(0.6, 0.25);
  EXPECT_EQ(percent_busy(), (std::vector{0, 0, 0, 100, 100, 100}));
  queue(1.1, 0.25);
  EXPECT_EQ(percent_busy(), (std::vector{100, 100, 100, 100, 50, 0}));
}

TEST_F(SimulatedDeviceTest, ALineCountsOnceItIsComplete) {
  append(sprint("{} {} 1", getpid(), kWallSecondsAtStart + 1));
  EXPECT_EQ(next_second().observations.size(), 1U);
  append("e-1\n");
  EXPECT_EQ(percent_busy(), (std::vector{60, 0, 0, 0, 0, 0}));
}

TEST_F(SimulatedDeviceTest, OnlyARunningProcessHoldsIt) {
  append(sprint("2147483647 {} 0\n", kWallSecondsAtStart));  // above any pid_max
  EXPECT_EQ(next_second().observations.front().value(Metric::MemoryUsed), 0);
  queue(1, 0);
  const Sample sample = next_second();
  ASSERT_EQ(sample.observations.size(), 2U);
  EXPECT_EQ(sample.observations[0].value(Metric::ProcessCount), 1);
  EXPECT_GT(sample.observations[0].value(Metric::MemoryUsed), 0);
  EXPECT_EQ(sample.observations[1].entity->pid, getpid());
}

TEST_F(SimulatedDeviceTest, BadLinesAreCountedAndChangeNothing) {
  append(
      "start\x1b[2J\n\n1 1000000\n1 1000000 1 1\n0 1000000 1\n-1 1000000 1\n4294967297 1000000 1\n1.5 1000000 1\n"
      "1 nan 1\n1 1000000 inf\n1 1000000 -1\n1 1000000 1e300\n1 1000000 3700\n1 -1e300 1\n1 1e300 1\n1 12.5 1\n");
  append(sprint("1 1000000 0.{}\n", std::string(100'000, '9')));
  EXPECT_EQ(percent_busy(), (std::vector{0, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(mentions(device_.notes(), "queued no work"));
  EXPECT_TRUE(mentions(device_.notes(), "skipped 16 lines"));
  EXPECT_FALSE(mentions(device_.notes(), "\x1b"));
  queue(1, 0.5);
  EXPECT_EQ(percent_busy(), (std::vector{100, 100, 100, 0, 0, 0}));
}

}  // namespace
}  // namespace gpuwhy::collect
