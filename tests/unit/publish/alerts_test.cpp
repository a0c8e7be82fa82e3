#include "serve_support.h"
#include "sources/demo/demo.h"

namespace gpuwhy {
namespace {

std::vector<publish::AlertRule> too_warm() {
  return {{.name = "warm",
           .lasting = 10s,
           .threshold = publish::Threshold{Metric::Temperature, publish::Comparator::Above, 80}}};
}

sources::Simulation warm_between(int from, int until, int seconds) {
  return {.seconds = seconds, .script = [=](sources::SimulatedGpu& gpu, int /*index*/, int second) {
            gpu.celsius = second >= from && second < until ? 84 : 62;
          }};
}

TEST(Alerts, AHealthyJobAtFullUtilizationRaisesNone) { EXPECT_EQ(watch({.seconds = 400}).story(), ""); }

TEST(Alerts, AHangFiresOnceAndWithinTwoMinutes) {
  const Watched watched(*sources::open_demo("hang").value());
  ASSERT_EQ(watched.story(), "+hang");
  const Finding& hang = watched.last.findings.front();
  EXPECT_LE(watched.firing.front().started - hang.start, 2min);
  EXPECT_EQ(watched.firing.front().severity, Severity::Critical);
}

TEST(Alerts, CarryTheirFindingsFactsAcrossARestart) {
  const Watched watched(*sources::open_demo("hang").value());
  const Facts stored = publish::alerts_from_json(publish::alerts_json(watched.firing)).at(0).facts;
  EXPECT_EQ(stored.all().size(), watched.firing.at(0).facts.all().size());
  EXPECT_EQ(stored.numbers(Fact::SuspectRanks), std::vector<double>{3});
  EXPECT_EQ(stored.texts(Fact::IdleRanks), watched.firing[0].facts.texts(Fact::IdleRanks));
  EXPECT_GE(stored.number(Fact::Seconds), 59);
}

TEST(Alerts, AJobThatStopsWorkingFiresAndResolvesWhenItGoesOn) {
  const auto pause_of = [](int seconds) {
    return watch({.seconds = 200 + seconds, .script = [=](sources::SimulatedGpu& gpu, int /*index*/, int second) {
                    if (second >= 100 && second < 100 + seconds) gpu.busy = 0;
                  }});
  };
  EXPECT_EQ(pause_of(330).story(), "+work-stopped -work-stopped");
  EXPECT_EQ(pause_of(120).story(), "");
}

TEST(Alerts, AThresholdMustHoldThroughoutItsTime) {
  const Watched lasting = watch(warm_between(10, 40, 90), too_warm());
  ASSERT_EQ(lasting.story(), "+warm -warm");
  EXPECT_NEAR(lasting.seconds[0], 20, 2);
  EXPECT_NEAR(lasting.seconds[1], 70, 2);
  const auto flickering = [](sources::SimulatedGpu& gpu, int /*index*/, int second) {
    gpu.celsius = second % 8 < 6 ? 84 : 62;
  };
  EXPECT_EQ(watch({.seconds = 60, .script = flickering}, too_warm()).story(), "");
}

TEST(Alerts, AShortDipDoesNotFireItAgain) {
  const auto dip = [](sources::SimulatedGpu& gpu, int /*index*/, int second) {
    gpu.celsius = second / 15 == 2 ? 62 : 84;
  };
  EXPECT_EQ(watch({.seconds = 90, .script = dip}, too_warm()).story(), "+warm");
}

TEST(Alerts, AGpuThatCannotBeReadHasNotRecovered) {
  const auto lost = [](sources::SimulatedGpu& gpu, int /*index*/, int second) {
    gpu.celsius = 84;
    if (second >= 20) gpu.health = Health::Lost;
  };
  EXPECT_EQ(watch({.seconds = 90, .script = lost}, too_warm()).story(), "+warm");
  EXPECT_EQ(watch({.seconds = 90, .script = lost}).story(), "+gpu-lost");
}

TEST(Alerts, ARestartNeitherRepeatsNorForgetsOne) {
  const std::vector<publish::Alert> before = watch(warm_between(0, 99, 20), too_warm()).firing;
  const std::vector<publish::Alert> stored = publish::alerts_from_json(publish::alerts_json(before));
  ASSERT_EQ(stored, before);
  EXPECT_EQ(watch(warm_between(0, 99, 60), too_warm(), stored).story(), "");
  EXPECT_EQ(watch(warm_between(0, 0, 60), too_warm(), stored).story(), "-warm");
  EXPECT_EQ(watch(warm_between(0, 99, 5), {}, stored).story(), "-warm");
}

TEST(Alerts, OtherPeoplesTextCannotMentionASlackChannel) {
  const std::string message =
      publish::slack_message({.name = "hang", .owner = "<!channel>", .summary = "<http://x|click>"});
  EXPECT_FALSE(contains(message, "<"));
  EXPECT_TRUE(contains(message, "&lt;!channel&gt;"));
}

}  // namespace
}  // namespace gpuwhy
