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

  void add_dcgm_gpu(int gpu, const std::string& pod, const LoadByMinute& load, int from = 0, int to = kMinutes,
                    const Labels& more = {}) {
    const Labels labels = dcgm_labels(gpu, pod, more);
    each_scrape(from, to, [&](Time time, int minute) {
      const Load now = load(minute);
      server_.add("DCGM_FI_DEV_GPU_UTIL", labels, time, now.percent_busy);
      server_.add("DCGM_FI_DEV_MEM_COPY_UTIL", labels, time, now.percent_memory_busy);
      server_.add("DCGM_FI_DEV_POWER_USAGE", labels, time, now.watts);
      server_.add("DCGM_FI_DEV_FB_USED", labels, time, now.mebibytes);
      server_.add("DCGM_FI_DEV_FB_FREE", labels, time, 81000 - now.mebibytes);
    });
  }

  // In dcgm-exporter's newer layout, with each pod's share of the work. The GPU is free before `from`.
  void add_time_sliced_gpu(int gpu, const std::map<std::string, double>& shares, const LoadByMinute& load,
                           int from = 0) {
    each_scrape(0, kMinutes, [&](Time time, int minute) {
      const Load now = minute < from ? Load{0, 0, 70, 0} : load(minute);
      const auto add_part = [&](const Labels& labels, double share) {
        server_.add("DCGM_FI_DEV_GPU_UTIL", labels, time, now.percent_busy * share);
        server_.add("DCGM_FI_DEV_FB_USED", labels, time, now.mebibytes * share);
      };
      add_part(dcgm_labels(gpu, ""), 1);
      for (const auto& [pod, share] : minute < from ? std::map<std::string, double>{{"", 0}} : shares) {
        if (!pod.empty()) add_part(dcgm_labels(gpu, pod, {{"pod_uid", pod}}), share);
        server_.add("DCGM_FI_DEV_MEM_COPY_UTIL", dcgm_labels(gpu, pod), time, now.percent_memory_busy);
        server_.add("DCGM_FI_DEV_POWER_USAGE", dcgm_labels(gpu, pod), time, now.watts);
      }
    });
  }

  // As `gpuwhy serve` exports it, in Slurm job 4711.
  void add_own_gpu(int gpu, const LoadByMinute& load, int from = 0, int to = kMinutes) {
    double busy_seconds = 0;
    each_scrape(from, to, [&](Time time, int minute) {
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

  // At a price of 1, so that a cost is in GPU-hours.
  diagnose::Diagnosis explain() {
    diagnose::Assumptions assumptions;
    assumptions.prices.every_gpu = 1;
    return diagnosis_of(*open(), assumptions);
  }

  // Both `usage` and `explain` must give them.
  void expect_hours(const std::map<std::string, double>& by_job) {
    auto billed = usage_of(*open(), {diagnose::UsageAxis::Job});
    const diagnose::Diagnosis diagnosis = explain();
    std::map<std::string, double> explained;
    for (const diagnose::OwnerPart& part : diagnosis.owners)
      explained[part.who ? part.who->job.text() : ""] += part.cost.value();
    EXPECT_EQ(billed.size(), by_job.size());
    double all = 0;
    for (const auto& [job, hours] : by_job) {
      EXPECT_NEAR(billed[job], hours, 1e-4) << job;
      EXPECT_NEAR(explained[job], hours, 0.02) << job;
      all += hours;
    }
    EXPECT_NEAR(diagnosis.cost.value().total, all, 1e-4);
  }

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

  static Labels dcgm_labels(int gpu, const std::string& pod, Labels more = {}) {
    more.insert({{"gpu", std::to_string(gpu % 2)},
                 {"UUID", uuid(gpu)},
                 {"Hostname", host(gpu)},
                 {"modelName", "NVIDIA H100 80GB HBM3"}});
    if (!pod.empty()) more.insert({{"namespace", "ml"}, {"pod", pod}});
    return more;
  }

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
  EXPECT_TRUE(mentions(open()->notes(), "pod ml/train looked busy but did no work"));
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

TEST_F(Prometheus, ARestartOfTheExporterCostsOnlyTheTimeWithNoScrapes) {
  add_dcgm_gpu(0, "steady", always(kWorking));
  for (const auto& [from, to] : {std::pair{0, 41}, {47, kMinutes}}) {
    add_dcgm_gpu(2, "gap", always(kWorking), from, to);
    add_own_gpu(4, always(kWorking), from, to);
    for (const char* pod : {"one", "other"}) add_dcgm_gpu(6, pod, always(kWorking), from, to);
  }
  add_dcgm_gpu(8, "relabelled", always(kWorking), 0, 41, {{"instance", "old"}});
  add_dcgm_gpu(8, "relabelled", always(kWorking), 41, kMinutes, {{"instance", "new"}});
  expect_hours({{"pod ml/steady", 2},
                {"pod ml/gap", 1.9},
                {"slurm 4711", 1.9},
                {"pod ml/one", 0.95},
                {"pod ml/other", 0.95},
                {"pod ml/relabelled", 2}});
}

TEST_F(Prometheus, AGpuThatIsSplitAndSplitAgainIsBilledForAllItsTime) {
  const auto instance = [](const char* id, const char* profile) {
    return Labels{{"GPU_I_ID", id}, {"GPU_I_PROFILE", profile}};
  };
  add_dcgm_gpu(0, "whole", always(kWorking), 0, 60);
  add_dcgm_gpu(0, "large", always(kWorking), 60, 90, instance("1", "4g.40gb"));
  add_dcgm_gpu(0, "small", always(kWorking), 60, 90, instance("2", "3g.40gb"));
  add_dcgm_gpu(0, "last", always(kWorking), 90, kMinutes, instance("0", "7g.80gb"));
  auto billed = usage_of(*open(), {diagnose::UsageAxis::Job});
  EXPECT_NEAR(billed["pod ml/whole"], 1, 1e-4);
  EXPECT_NEAR(billed["pod ml/large"], 0.5 * 4 / 7, 1e-4);
  EXPECT_NEAR(billed["pod ml/last"], 0.5, 1e-4);
  const diagnose::OwnerPart first = explain().owners.front();
  EXPECT_EQ(first.who ? first.who->job.text() : "", "pod ml/whole");
  EXPECT_NEAR(first.cost.value(), 1, 0.02);
}

TEST_F(Prometheus, TimeSlicedPodsThatRepeatTheDevicesValuesShareItAlike) {
  for (const char* pod : {"a", "b", "c", "d"}) add_dcgm_gpu(0, pod, always(kWorking));
  const auto diagnosis = explain();
  EXPECT_EQ(verdict(diagnosis), "");
  EXPECT_NEAR(diagnosis.run.gpus.front().work.value().utilization, 0.99, 1e-3);
  expect_hours({{"pod ml/a", 0.5}, {"pod ml/b", 0.5}, {"pod ml/c", 0.5}, {"pod ml/d", 0.5}});
}

TEST_F(Prometheus, TimeSlicedPodsWithTheirOwnPartsShareTheDeviceByTheirWork) {
  add_time_sliced_gpu(0, {{"a", 0.5}, {"b", 0.3}, {"c", 0.2}, {"idle", 0}}, always(kWorking), 21);
  const auto diagnosis = explain();
  EXPECT_EQ(verdict(diagnosis), "");
  const diagnose::GpuRun& gpu = diagnosis.run.gpus.front();
  EXPECT_NEAR(gpu.whole.mean(Metric::Utilization).value(), 0.99 * 99 / 120, 1e-3);
  EXPECT_NEAR(gpu.whole.metrics.max(Metric::MemoryUsed).value(), 60000.0 * 1024 * 1024, 1);
  expect_hours({{"", 0.35}, {"pod ml/a", 1.65 * 0.5}, {"pod ml/b", 1.65 * 0.3}, {"pod ml/c", 1.65 * 0.2}});
  auto causes = usage_of(*open(), {diagnose::UsageAxis::Cause});
  EXPECT_NEAR(causes["none"], 1.65, 1e-4);
  EXPECT_NEAR(causes["free"], 0.35, 1e-4);
}

TEST_F(Prometheus, WhatATimeSlicedGpuLosesIsLostOnce) {
  add_time_sliced_gpu(0, {{"a", 0.75}, {"b", 0.25}}, works_but(kSpinning, 41, 61));
  add_time_sliced_gpu(2, {{"c", 0.75}, {"d", 0.25}}, always(kHeld));
  auto hours = usage_of(*open(), {diagnose::UsageAxis::Job, diagnose::UsageAxis::Cause});
  EXPECT_NEAR(hours["pod ml/a, hang"], 0.75 / 3, 1e-3);
  EXPECT_NEAR(hours["pod ml/b, hang"], 0.25 / 3, 1e-3);
  EXPECT_NEAR(hours["pod ml/c, held"], 1.5, 1e-3);
  EXPECT_NEAR(explain().cost.value().lost, 2 + 1.0 / 3, 1e-3);
}

}  // namespace
}  // namespace gpuwhy
