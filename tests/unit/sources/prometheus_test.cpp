#include "diagnose/account/usage.h"
#include "fake_metrics_server.h"
#include "sources/prometheus/prometheus_source.h"
#include "support.h"

namespace gpuwhy {
namespace {

constexpr Time kStart{1'772'323'200s};
constexpr int kMinutes = 120;
constexpr int kScrapeSeconds = 30;

struct Load {
  double percent_busy;
  double percent_memory_busy;
  double watts;
  double mebibytes = 60000;
};

constexpr Load kWorking{99, 42, 610};
constexpr Load kSpinning{100, 0, 128};
constexpr Load kHeld{0, 0, 112};
constexpr Load kStarved{33, 14, 270};

using LoadByMinute = std::function<Load(int minute)>;

LoadByMinute always(Load load) {
  return [=](int /*minute*/) { return load; };
}

LoadByMinute works_but(Load otherwise, int from, int to) {
  return [=](int minute) { return minute >= from && minute < to ? otherwise : kWorking; };
}

// Two hours of machines with two GPUs each.
class Prometheus : public testing::Test {
 protected:
  using Labels = FakeMetricsServer::Labels;

  static std::string uuid(int gpu) { return sprint("GPU-{:08}", gpu); }

  void add_dcgm_gpu(int gpu, const std::string& pod, const LoadByMinute& load, int from = 0, int to = kMinutes) {
    const Labels labels{{"gpu", std::to_string(gpu % 2)},       {"UUID", uuid(gpu)}, {"Hostname", host(gpu)},
                        {"modelName", "NVIDIA H100 80GB HBM3"}, {"namespace", "ml"}, {"pod", pod}};
    each_scrape(from, to, [&](Time time, int minute) {
      const Load now = load(minute);
      server_.add("DCGM_FI_DEV_GPU_UTIL", labels, time, now.percent_busy);
      server_.add("DCGM_FI_DEV_MEM_COPY_UTIL", labels, time, now.percent_memory_busy);
      server_.add("DCGM_FI_DEV_POWER_USAGE", labels, time, now.watts);
      server_.add("DCGM_FI_DEV_FB_USED", labels, time, now.mebibytes);
      server_.add("DCGM_FI_DEV_FB_FREE", labels, time, 81000 - now.mebibytes);
    });
  }

  // As `gpuwhy serve` exports it, in Slurm job 4711.
  void add_own_gpu(int gpu, const LoadByMinute& load) {
    double busy_seconds = 0;
    each_scrape(0, kMinutes, [&](Time time, int minute) {
      const Load now = load(minute);
      server_.add("gpuwhy_gpu_info", own_labels(gpu), time, 1);
      server_.add("gpuwhy_owner_info", own_labels(gpu, {{"slurm_job", "4711"}}), time, 1);
      server_.add("gpuwhy_busy_seconds_total", own_labels(gpu), time,
                  busy_seconds += now.percent_busy / 100 * kScrapeSeconds);
      server_.add("gpuwhy_power_watts", own_labels(gpu), time, now.watts);
      server_.add("gpuwhy_memory_used_bytes", own_labels(gpu), time, now.mebibytes * 1024 * 1024);
    });
  }

  void add_reported(int gpu, const Labels& finding, int from = 0, int to = kMinutes) {
    each_scrape(from, to,
                [&](Time time, int /*minute*/) { server_.add("gpuwhy_finding", own_labels(gpu, finding), time, 1); });
  }

  std::unique_ptr<Source> open() {
    const Duration since = kStart.time_since_epoch();
    return sources::open_prometheus(server_, {.selection = {.since = sources::Moment{since},
                                                            .until = sources::Moment{since + kMinutes * 1min}}})
        .value();
  }

  diagnose::Diagnosis explain() { return diagnosis_of(*open()); }

  // GPU-hours by the names on the axes.
  static std::map<std::string, double> usage_of(Source& source, std::vector<diagnose::UsageAxis> axes) {
    diagnose::UsageMeter meter(std::move(axes), {});
    for (const Sample& sample : drain(source)) meter.add(sample, TimeBase::Utc);
    std::map<std::string, double> hours;
    for (const diagnose::UsageRow& row : meter.finish().rows) hours[join(row.names, ", ")] = row.amount.seconds / 3600;
    return hours;
  }

  FakeMetricsServer server_;

 private:
  static std::string host(int gpu) { return sprint("node{}", gpu / 2); }

  static Labels own_labels(int gpu, Labels more = {}) {
    more.insert({{"uuid", uuid(gpu)}, {"gpu", std::to_string(gpu % 2)}, {"host", host(gpu)}});
    return more;
  }

  static void each_scrape(int from, int to, const std::function<void(Time, int minute)>& scrape) {
    for (int second = from * 60 + 10; second < to * 60; second += kScrapeSeconds)
      scrape(kStart + second * 1s, second / 60);
  }
};

TEST_F(Prometheus, AHangSpansMachinesAndIsOnlyItsOwnJobs) {
  for (int gpu = 0; gpu < 4; ++gpu)
    add_dcgm_gpu(gpu, sprint("train-worker-{}", gpu / 2), works_but(gpu == 3 ? kHeld : kSpinning, 90, kMinutes));
  add_dcgm_gpu(4, "other", always(kWorking));
  const auto diagnosis = explain();
  ASSERT_EQ(verdict(diagnosis), "hang");
  const Finding& hang = diagnosis.findings[0];
  EXPECT_EQ(hang.job.text(), "job ml/train");
  EXPECT_EQ(hang.gpus.size(), 4);
  ASSERT_EQ(hang.odd_gpus.size(), 1);
  EXPECT_EQ(hang.odd_gpus[0]->id, uuid(3));
  EXPECT_NEAR(hang.seconds_lost, 4 * 30 * 60, 1);
  EXPECT_LE(hang.confidence, Confidence::Medium);
  EXPECT_NEAR(usage_of(*open(), {diagnose::UsageAxis::Cause})["hang"], 2, 0.001);
}

TEST_F(Prometheus, ASpinAsShortAsACheckpointIsNoHang) {
  add_dcgm_gpu(0, "short", works_but(kSpinning, 40, 46));
  add_dcgm_gpu(1, "long", works_but(kSpinning, 40, 50));
  const auto diagnosis = explain();
  ASSERT_EQ(verdict(diagnosis), "hang");
  EXPECT_EQ(diagnosis.findings[0].job.text(), "pod ml/long");
  EXPECT_FALSE(
      usage_of(*open(), {diagnose::UsageAxis::Job, diagnose::UsageAxis::Cause}).contains("pod ml/short, hang"));
  EXPECT_FALSE(mentions(open()->notes(), "ask again"));
}

TEST_F(Prometheus, ASpinThatHasJustBegunIsANote) {
  add_dcgm_gpu(0, "train", works_but(kSpinning, kMinutes - 6, kMinutes));
  EXPECT_EQ(verdict(explain()), "");
  EXPECT_TRUE(mentions(open()->notes(), "pod ml/train read busy and did no work"));
}

TEST_F(Prometheus, IdleTimeAsShortAsAStartUpIsNotUnderuse) {
  add_dcgm_gpu(0, "brief", always(kStarved), 0, 12);
  add_dcgm_gpu(1, "starved", always(kStarved));
  const auto diagnosis = explain();
  ASSERT_EQ(verdict(diagnosis), "underused(info)");
  EXPECT_EQ(diagnosis.findings[0].job.text(), "pod ml/starved");
}

TEST_F(Prometheus, AGpuThatChangesHandsHasEachOwnersFindings) {
  add_dcgm_gpu(0, "first", works_but(kSpinning, 30, 50), 0, 60);
  add_dcgm_gpu(0, "second", always(kHeld), 60, kMinutes);
  const auto diagnosis = explain();
  ASSERT_EQ(verdict(diagnosis), "idle-held hang");
  EXPECT_EQ(diagnosis.findings[0].job.text(), "pod ml/second");
  EXPECT_EQ(diagnosis.findings[1].job.text(), "pod ml/first");
}

TEST_F(Prometheus, ACauseThatTheMachineReportedOverrulesUnderused) {
  for (const int gpu : {0, 2}) add_own_gpu(gpu, always(kStarved));
  add_reported(0, {{"id", "input-starved"}, {"cause", "loader-cpu"}, {"severity", "warning"}});
  add_reported(0, {{"id", "oversized"}, {"severity", "info"}});
  const auto diagnosis = explain();
  ASSERT_EQ(diagnosis.findings.size(), 2);
  EXPECT_TRUE(contains(verdict(diagnosis), "input-starved/loader-cpu") && contains(verdict(diagnosis), "underused"));
  auto hours = usage_of(*open(), {diagnose::UsageAxis::Gpu, diagnose::UsageAxis::Cause});
  EXPECT_NEAR(hours["GPU node0:0, input-starved/loader-cpu"], 2 * 0.67, 0.001);
  EXPECT_FALSE(hours.contains("GPU node0:0, underused"));
  EXPECT_NEAR(hours["GPU node1:0, underused"], 2 * 0.67, 0.001);
}

TEST_F(Prometheus, ReportedFindingsShareOneGpusTime) {
  add_own_gpu(0, always(kStarved));
  add_reported(0, {{"id", "hang"}, {"severity", "critical"}}, 0, 90);
  add_reported(0, {{"id", "host-bound"}, {"cause", "single-thread"}, {"severity", "warning"}});
  const auto diagnosis = explain();
  ASSERT_EQ(verdict(diagnosis), "hang host-bound/single-thread");
  EXPECT_NEAR(diagnosis.findings[0].seconds_lost, 90 * 60, 1);
  EXPECT_NEAR(diagnosis.findings[1].seconds_lost, 30 * 60, 1);
}

TEST_F(Prometheus, UsageGroupsPodsIntoJobsAsALiveWatchDoes) {
  const std::vector<std::string> pods{"train-worker-0", "train-worker-1", "vllm-0", "vllm-1"};
  for (int gpu = 0; gpu < 4; ++gpu) add_dcgm_gpu(gpu, pods[gpu], always(kWorking));
  const auto live = sources::simulate("test", {4, 36, [&](sources::SimulatedGpu& gpu, int index, int /*second*/) {
                                                 gpu.belongs_to = {.pod = pods[index], .pod_namespace = "ml"};
                                               }});
  const auto watched = usage_of(*live, {diagnose::UsageAxis::Job});
  const auto scraped = usage_of(*open(), {diagnose::UsageAxis::Job});
  const std::map<std::string, double> gpus{{"job ml/train", 2}, {"pod ml/vllm-0", 1}, {"pod ml/vllm-1", 1}};
  ASSERT_EQ(watched.size(), gpus.size());
  ASSERT_EQ(scraped.size(), gpus.size());
  for (const auto& [job, count] : gpus) {
    EXPECT_NEAR(watched.at(job), count * 0.01, 1e-6) << job;
    EXPECT_NEAR(scraped.at(job), count * 2, 1e-6) << job;
  }
}

}  // namespace
}  // namespace gpuwhy
