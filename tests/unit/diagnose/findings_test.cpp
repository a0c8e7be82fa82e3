#include <map>

#include "diagnose/resolve/overrule.h"
#include "sources/demo/demo.h"
#include "support.h"

// Each finding has a case that fires, which is its demo scenario, and look-alikes that must stay quiet.
namespace gpuwhy {
namespace {

using Gpu = sources::SimulatedGpu;

constexpr sources::Kernels kSpin{.sm = 0.12, .tensor = 0, .fp32 = 0, .dram = 0, .memory_busy = 0, .watts = 122};

diagnose::Diagnosis demo(std::string_view name) { return diagnosis_of(*sources::open_demo(name).value()); }

// A demo scenario with something changed.
diagnose::Diagnosis demo_but(std::string_view name, const std::function<void(Gpu&, int, int)>& change,
                             std::optional<int> seconds = {}) {
  const sources::DemoScenario scenario =
      *std::ranges::find(sources::demo_scenarios(), name, &sources::DemoScenario::name);
  return diagnosis_of({scenario.gpus, seconds.value_or(scenario.seconds),
                       [&](Gpu& gpu, int index, int second) {
                         scenario.script(gpu, index, second);
                         change(gpu, index, second);
                       },
                       scenario.exit_status});
}

void as_it_is(Gpu& /*gpu*/, int /*index*/, int /*second*/) {}
void no_counters(Gpu& gpu, int /*index*/, int /*second*/) { gpu.counters = false; }

TEST(Findings, EveryDemoGivesItsVerdictAndNoOther) {
  const std::map<std::string_view, std::string_view> expected{
      {"healthy", ""},
      {"server-healthy", ""},
      {"server-idle", ""},
      {"server-batch", ""},
      {"server-saturated", "server-saturated/kv-cache"},
      {"server-limit", "server-saturated/concurrency-limit"},
      {"server-prefill", "server-saturated/prefill"},
      {"server-compute", "server-saturated/compute"},
      {"server-cpu", "server-saturated/cpu"},
      {"server-offload", "host-bound/cpu-offload"},
      {"server-eager", "launch-bound"},
      {"server-underused", "underused(info)"},
      {"server-hang", "hang"},
      {"two-servers", "server-saturated/kv-cache underused(info)"},
      {"input-starved", "input-starved/loader-cpu"},
      {"slow-transform", "input-starved/loader-cpu"},
      {"no-workers", "input-starved/no-workers"},
      {"pin-memory", "input-starved/pin-memory"},
      {"logging", "host-bound/logging"},
      {"own-code", "host-bound/single-thread"},
      {"gc", "host-bound/gc"},
      {"sync", "host-bound/sync"},
      {"validation", "periodic-stalls/validation"},
      {"compile", "slow-start/compile(info)"},
      {"starved-rank", "input-starved/loader-cpu"},
      {"shared-node", "input-starved/loader-cpu thermal-throttling idle-held?"},
      {"long-run", "input-starved/loader-cpu"},
      {"work-stopped", "idle-held?"},  // only `serve` says more
      {"cpu-quota", "input-starved/cpu-quota"},
      {"cpu-affinity", "input-starved/cpu-affinity"},
      {"storage", "input-starved/storage"},
      {"host-memory", "input-starved/host-memory"},
      {"loader-latency", "input-starved/loader-latency"},
      {"worker-restarts", "input-starved/worker-restarts"},
      {"blocked", "host-bound/blocked"},
      {"host-bound", "host-bound/single-thread"},
      {"cpu-offload", "host-bound/cpu-offload"},
      {"memory-bound", "memory-bound(info)"},
      {"power-capped", "power-capped/lowered-limit"},
      {"hardware-slowdown", "hardware-slowdown/power-brake"},
      {"driver-unresponsive", "driver-unresponsive/stalled"},
      {"sensor-stuck", "sensor-stuck/power"},
      {"gpu-fault", "gpu-fault/memory"},
      {"transfer-bound", "transfer-bound/pcie"},
      {"straggler", "straggler/slow-gpu thermal-throttling cooling-degraded/hotter-than-peers"},
      {"cooling-degraded", "cooling-degraded/fan-failed"},
      {"hotter-than-peers", "cooling-degraded/hotter-than-peers"},
      {"imbalance", "straggler/imbalance"},
      {"slow-rank", "straggler/imbalance"},
      {"rank-absent", "hang/rank-absent"},
      {"collective-mismatch", "hang/collective-mismatch"},
      {"memory-pressure", "memory-pressure/allocator-retries"},
      {"out-of-memory", "memory-pressure/failed-when-full job-failed"},
      {"job-failed", "job-failed/exception"},
      {"shared-memory", "memory-pressure/shared-memory"},
      {"link-degraded", "link-degraded/pcie"},
      {"oversized", "oversized(info)"},
      {"regression", "regression/throughput"},
      {"slow-start", "slow-start/load"},
  };
  for (const sources::DemoScenario& scenario : sources::demo_scenarios()) {
    const diagnose::Diagnosis diagnosis = demo(scenario.name);
    EXPECT_EQ(verdict(diagnosis), expected.contains(scenario.name) ? expected.at(scenario.name) : scenario.name);
    double lost = 0;
    for (const Finding& finding : diagnosis.findings) {
      EXPECT_FALSE(view::wording_of(finding).evidence.empty() || view::wording_of(finding).advice.empty())
          << scenario.name;
      lost += finding.seconds_lost;
    }
    EXPECT_LE(lost, scenario.gpus * scenario.seconds) << scenario.name;
  }
}

TEST(CommunicationBound, ALittleOfItIsNoFinding) {
  EXPECT_EQ(verdict(demo_but("communication-bound",
                             [](Gpu& gpu, int, int) {
                               if (gpu.traced_communication) gpu.traced_communication = 0.05;
                             })),
            "");
}

TEST(Faults, TheCleanupAfterAKilledProcessIsNone) {
  EXPECT_EQ(verdict(demo_but("gpu-fault",
                             [](Gpu& gpu, int, int) {
                               if (gpu.xid) gpu.xid = 45;
                             })),
            "");
}

TEST(Gaps, AdviceUsesTheJobsOwnNumbers) {
  const Finding starved = demo("input-starved").findings.at(0);
  EXPECT_TRUE(mentions(view::wording_of(starved).evidence, "The GPU works for 0.3 s, then waits for 0.7 s."));
  EXPECT_TRUE(mentions(view::wording_of(starved).advice, "from 2 to 8"));
  EXPECT_NEAR(starved.seconds_lost, 7, 0.01);
}

TEST(Gaps, MoreWorkersAreNeverAdvisedWithoutCoresForThem) {
  for (const diagnose::Diagnosis& diagnosis :
       {demo("cpu-quota"), demo("cpu-affinity"), demo("host-bound"),
        demo_but("input-starved", [](Gpu& gpu, int, int) { gpu.workers = 16; }),
        demo_but("input-starved", [](Gpu& gpu, int, int) { gpu.quota_cores = 2.5; })}) {
    EXPECT_FALSE(mentions(view::wording_of(diagnosis.findings.at(0)).advice, "num_workers")) << verdict(diagnosis);
  }
}

TEST(Gaps, AreFoundAtAnyStepLength) {
  for (const double step : {0.02, 0.37, 3.0, 8.0, 25.0}) {
    const diagnose::Diagnosis diagnosis = demo_but("input-starved", [&](Gpu& gpu, int, int) { gpu.step = step; }, 100);
    ASSERT_EQ(verdict(diagnosis), "input-starved/loader-cpu") << step;
    EXPECT_NEAR(diagnosis.findings[0].seconds_lost, 65, 13) << step;
    EXPECT_NEAR(diagnose::step_period(diagnosis.run.gpus[0].active).value_or(0), step < 1 ? 0 : step, 0.1) << step;
  }
}

TEST(Gaps, BusyWorkersThatKeepUpAreFine) {
  EXPECT_EQ(verdict(demo_but("input-starved", [](Gpu& gpu, int, int) { gpu.busy = 0.95; })), "");
  EXPECT_EQ(verdict(demo_but("cpu-quota", [](Gpu& gpu, int, int) { gpu.busy = 1; })), "");
}

TEST(Gaps, AServersSleepingChildrenAreNotLoaders) {
  EXPECT_EQ(verdict(demo_but("loader-latency", [](Gpu& gpu, int, int) { gpu.workers_named = false; })), "underused");
}

TEST(Gaps, AThreadThatOnlySpinsWhileTheGpuWorksIsNotTheCause) {
  EXPECT_EQ(verdict(demo_but("host-bound", [](Gpu& gpu, int, int) { gpu.main_cpu = gpu.busy = 0.55; })),
            "underused(info)");
  EXPECT_EQ(verdict(demo_but("host-bound", [](Gpu& gpu, int, int) { gpu.main_cpu = 0.7; })),
            "host-bound/single-thread");
}

TEST(Gaps, OneSpellOfWorkInALongerLogIsNotUnderuse) {
  const diagnose::Diagnosis diagnosis = diagnosis_of({1, 100, [](Gpu& gpu, int, int second) {
                                                        if (second < 31 || second >= 52)
                                                          gpu = {.busy = 0, .memory_gib = 0, .command = ""};
                                                      }});
  EXPECT_EQ(verdict(diagnosis), "");
  EXPECT_TRUE(diagnosis.run.gpus[0].active.state() == State::ComputeBound);
  EXPECT_TRUE(mentions(diagnosis.notes, "without the 31 s before and 48 s after"));
}

TEST(Gaps, AStarvedRankIsTheCauseOfItsPeersSpinning) {
  const diagnose::Diagnosis diagnosis = demo_but(
      "starved-rank",
      [](Gpu& gpu, int index, int second) {
        gpu.step = 20;
        if (index != 2) gpu.kernels = second % 20 < 6 ? sources::Kernels{} : kSpin;
      },
      200);
  ASSERT_EQ(verdict(diagnosis), "input-starved/loader-cpu");
  EXPECT_EQ(gpus_label(diagnosis.findings[0].gpus), "GPU 2");
  EXPECT_EQ(gpus_label(diagnosis.findings[0].waiting_gpus), "GPUs 0-1, 3");
}

TEST(Phases, StartUpDoesNotColourTheRun) {
  const diagnose::Diagnosis diagnosis = demo_but("long-run", as_it_is, 500);
  EXPECT_EQ(verdict(diagnosis), "");
  const auto& phases = diagnosis.run.gpus[0].phases;
  ASSERT_EQ(phases.size(), 2U);
  EXPECT_TRUE(phases[0].kind == diagnose::PhaseKind::StartUp && phases[1].kind == diagnose::PhaseKind::Steady);
  EXPECT_EQ(phases[0].window.seconds, 120);
  // The same gaps in a job that has run for hours are no start-up.
  EXPECT_EQ(verdict(demo_but("long-run", [](Gpu& gpu, int, int) { gpu.age = 3h; }, 500)), "host-bound/single-thread");
}

TEST(Hang, NamesTheRankThatDiffers) {
  const Finding hang = demo("hang").findings.at(0);
  EXPECT_EQ(gpus_label(hang.odd_gpus), "GPU 3");
  EXPECT_TRUE(mentions(view::wording_of(hang).evidence, "rank 3") && hang.severity == Severity::Critical &&
              hang.confidence == Confidence::High);
  EXPECT_EQ(hang.seconds_lost, 4 * 130);
}

TEST(Hang, NeedsTimeAndCountersToBeCertain) {
  EXPECT_EQ(verdict(demo_but("hang", as_it_is, 40)), "hang?");
  const diagnose::Diagnosis plain = demo_but("hang", no_counters);
  ASSERT_EQ(verdict(plain), "hang");
  EXPECT_TRUE(plain.findings[0].confidence < Confidence::High);
}

TEST(Hang, AnySignOfProgressRulesItOut) {
  for (const auto& progress : std::vector<std::function<void(Gpu&, int, int)>>{
           [](Gpu& gpu, int index, int) { gpu.written_mb_per_second = index == 3 ? 200 : 0; },
           [](Gpu& gpu, int, int) { gpu.network_mb_per_second = 500; },
           [](Gpu& gpu, int, int) { gpu.pcie_gb_per_second = 2; },
           [](Gpu& gpu, int, int) { gpu.kernels.fp32 = 0.1; },
           [](Gpu& gpu, int index, int second) { gpu.busy = index == 3 && second % 30 == 0 ? 0.5 : gpu.busy; },
       }) {
    const diagnose::Diagnosis diagnosis = demo_but("hang", progress, 122);
    EXPECT_FALSE(contains(verdict(diagnosis), "hang")) << verdict(diagnosis);
  }
}

TEST(Hang, IsNotOneWhileTheJobReportsProgress) {
  EXPECT_FALSE(contains(verdict(demo_but("hang", [](Gpu& gpu, int, int) { gpu.tokens_per_second = 100; })), "hang"));
}

TEST(Progress, AJobThatStopsReportingForMostOfItsWorkIsNotHealthy) {
  const auto reporting_for = [](int seconds) {
    const auto script = [=](Gpu& gpu, int, int second) { gpu.tokens_per_second = second < seconds ? 100 : 0; };
    return demo_but("healthy", script, 100).assessment.overall;
  };
  EXPECT_EQ(reporting_for(10).doubt, diagnose::Doubt::StoppedReporting);
  EXPECT_EQ(reporting_for(80).verdict, diagnose::Verdict::Healthy);
}

TEST(Hang, ARankThatIsStillAtWorkOnTheHostIsToldAsThat) {
  const diagnose::Diagnosis loading = diagnosis_of({2, 90, [](Gpu& gpu, int index, int) {
                                                      gpu.kernels = kSpin;
                                                      gpu.worker_cpu = index;
                                                      gpu.busy = 1 - index;
                                                    }});
  EXPECT_EQ(verdict(loading), "input-starved/loader-cpu");
  const Finding preparing = demo_but("hang", [](Gpu& gpu, int, int) { gpu.main_cpu = 1; }).findings.at(0);
  EXPECT_TRUE(preparing.severity == Severity::Warning &&
              mentions(view::wording_of(preparing).evidence, "busy on the CPU"));
}

TEST(Hang, ShowsOnACardThatIdlesHighByItsFallInPower) {
  const auto at = [](double watts) {
    return verdict(demo_but("hang", [=](Gpu& gpu, int, int second) {
      gpu.counters = false;
      if (second >= 20) gpu.kernels.watts = watts;
    }));
  };
  EXPECT_EQ(at(290), "hang");
  EXPECT_FALSE(contains(at(400), "hang"));
}

TEST(Gaps, AServerThatPollsIsNotHostBound) {
  EXPECT_EQ(verdict(demo_but("host-bound", [](Gpu& gpu, int, int) { gpu.command = "python -m sglang.launch_server"; })),
            "underused(info)");
  EXPECT_EQ(verdict(demo_but("host-bound", [](Gpu& gpu, int, int) { gpu.command = "python grpo.py --use-vllm"; })),
            "host-bound/single-thread");
}

TEST(Gaps, LongPausesInABusyRunAreTold) {
  const diagnose::Diagnosis diagnosis =
      diagnosis_of({1, 3000, [](Gpu& gpu, int, int second) { gpu.busy = second >= 1000 && second < 1780 ? 0 : 1; }});
  ASSERT_EQ(verdict(diagnosis), "underused");
  EXPECT_NEAR(diagnosis.findings[0].seconds_lost, 780, 2);
}

TEST(IdleHeld, AJobThatStopsAndStaysIsSuspect) {
  const auto stops_at = [](int end) {
    return verdict(diagnosis_of({1, 600, [=](Gpu& gpu, int, int second) { gpu.busy = second < end ? 1 : 0; }}));
  };
  EXPECT_EQ(stops_at(400), "idle-held?");
  EXPECT_EQ(stops_at(590), "");
}

TEST(IdleHeld, IsOnlySuspectedAtFirstAndAServerIsNoWarning) {
  EXPECT_EQ(verdict(demo_but("idle-held", as_it_is, 10)), "idle-held?");
  EXPECT_EQ(verdict(demo_but("idle-held", [](Gpu& gpu, int, int) { gpu.command = "vllm serve model"; })),
            "idle-held(info)");
  EXPECT_EQ(verdict(demo_but("idle-held", [](Gpu& gpu, int, int) { gpu.memory_gib = 0.01; })), "");
}

TEST(UnusedGpu, AnotherJobsIdleGpuIsNotThisOnes) {
  EXPECT_EQ(gpus_label(demo("unused-gpu").findings.at(0).gpus), "GPUs 1-3");
  EXPECT_EQ(verdict(demo_but("unused-gpu",
                             [](Gpu& gpu, int index, int) {
                               if (index == 0) return;
                               gpu.command = "";
                               gpu.memory_gib = 0;
                             })),
            "");
}

TEST(CheckpointStalls, NeedBothTheStopAndTheBurst) {
  EXPECT_EQ(verdict(demo_but("checkpoint-stalls",
                             [](Gpu& gpu, int, int) {
                               gpu.busy = 1;
                               gpu.kernels = {};
                             })),
            "");
  EXPECT_EQ(verdict(demo_but(
                "input-starved",
                [](Gpu& gpu, int, int second) { gpu.written_mb_per_second = second % 20 < 4 ? 99 : 0; }, 100)),
            "input-starved/loader-cpu");
  const diagnose::Diagnosis often = diagnosis_of({1, 60, [](Gpu& gpu, int, int second) {
                                                    if (second % 10 < 6) return;
                                                    gpu.busy = 0;
                                                    gpu.written_mb_per_second = 300;
                                                  }});
  EXPECT_EQ(verdict(often), "checkpoint-stalls");
}

TEST(Kernels, WithoutCountersOnlyTheClearCasesAreToldAndAtLowConfidence) {
  for (const char* name : {"memory-bound", "launch-bound"}) {
    const Finding finding = demo_but(name, no_counters).findings.at(0);
    EXPECT_TRUE(name_of(finding.id) == name && finding.confidence == Confidence::Low &&
                finding.severity == Severity::Info)
        << name;
  }
  // A GEMM keeps memory busy too, but at full power.
  EXPECT_EQ(verdict(demo_but("memory-bound",
                             [](Gpu& gpu, int, int) {
                               gpu.counters = false;
                               gpu.kernels.watts = 660;
                             })),
            "");
  EXPECT_EQ(verdict(demo_but("no-tensor-cores", no_counters)), "");
}

TEST(Kernels, Lookalikes) {
  EXPECT_EQ(verdict(demo_but("memory-bound", [](Gpu& gpu, int, int) { gpu.kernels.tensor = 0.5; })), "");
  EXPECT_EQ(verdict(demo_but("launch-bound", [](Gpu& gpu, int, int) { gpu.kernels.sm = 0.7; })), "");
  EXPECT_EQ(verdict(demo_but("transfer-bound", [](Gpu& gpu, int, int) { gpu.kernels = {}; })),
            "");  // copies that overlap work
  EXPECT_EQ(verdict(demo_but("no-tensor-cores",
                             [](Gpu& gpu, int, int) {
                               gpu.command = "gmx mdrun";
                               gpu.workers = 0;
                             })),
            "");
}

TEST(Straggler, NeedsOneJobAndARealDifference) {
  EXPECT_EQ(verdict(demo_but("imbalance", [](Gpu& gpu, int index, int) { gpu.job = std::to_string(index); })), "");
  EXPECT_EQ(verdict(diagnosis_of({4, 180, [](Gpu& gpu, int index, int) { gpu.clock_mhz = 1980 - 40 * index; }})), "");
  EXPECT_EQ(verdict(demo_but("imbalance", as_it_is, 10)), "straggler/imbalance?");
}

TEST(Contention, NeedsAFullGpuAndANeighbourAtWork) {
  EXPECT_EQ(verdict(demo_but("contention", [](Gpu& gpu, int, int) { gpu.neighbour_share = 0.01; })), "");
  EXPECT_EQ(verdict(demo_but("contention", [](Gpu& gpu, int, int) { gpu.busy = 0.85; })), "");
}

TEST(Clocks, WhatIsNormalIsNoWarning) {
  EXPECT_EQ(verdict(demo_but("power-capped", [](Gpu& gpu, int, int) { gpu.power_limit = gpu.kernels.watts = 700; })),
            "power-capped(info)");
  EXPECT_EQ(verdict(demo_but("clocks-limited", [](Gpu& gpu, int, int) { gpu.clock_mhz = 1980; })), "");
  EXPECT_EQ(verdict(demo_but("running-hot", [](Gpu& gpu, int, int) { gpu.celsius = 78; })), "");
  // A cold, idle laptop with its thermal flag up; and the hardware flag for one reading, as at a change of P-state.
  EXPECT_EQ(verdict(diagnosis_of(
                {1, 30,
                 [](Gpu& gpu, int, int) {
                   gpu = {.busy = 0, .memory_gib = 0, .clock_mhz = 210, .throttle_reasons = 0x21, .command = ""};
                 }})),
            "");
  EXPECT_EQ(
      verdict(diagnosis_of({1, 30, [](Gpu& gpu, int, int second) { gpu.throttle_reasons = second == 9 ? 0x8 : 0; }})),
      "");
}

TEST(Clocks, ALockedClockShowsWithoutItsFlag) {
  EXPECT_EQ(verdict(demo_but("clocks-limited", [](Gpu& gpu, int, int) { gpu.throttle_reasons = 0; })),
            "clocks-limited");
}

TEST(Clocks, AThermalFlagAtFullClockIsNoThrottling) {
  const std::string found = verdict(demo_but("thermal-throttling", [](Gpu& gpu, int, int) {
    gpu.clock_mhz = 1980;
    gpu.celsius = 62;
  }));
  EXPECT_EQ(found, "");
}

TEST(Clocks, ABriefPowerBrakeIsOnlyAWarning) {
  const auto brief = [](Gpu& gpu, int, int second) {
    if (second != 100) gpu = {};
  };
  const diagnose::Diagnosis diagnosis = demo_but("hardware-slowdown", brief, 200);
  EXPECT_EQ(verdict(diagnosis), "hardware-slowdown/power-brake");
  EXPECT_EQ(diagnosis.findings.at(0).severity, Severity::Warning);
}

TEST(Health, AGpuThatFallsAsleepIsNotLost) {
  const auto asleep = [](Gpu& gpu, int, int) {
    if (gpu.health == Health::Lost) gpu.health = Health::Asleep;
  };
  EXPECT_EQ(verdict(demo_but("gpu-lost", asleep)), "");
}

TEST(Hang, DoesNotAccountForTheIdleTimeOfTheGpusNextJob) {
  const EntityPtr gpu = share({.kind = EntityKind::Gpu, .id = "gpu"});
  const auto left_if_then_held_by = [&](std::string_view job) {
    Findings findings{
        {.id = FindingId::Hang, .gpus = {gpu}, .job = JobKey::parse("slurm 1"), .end = Time{1h}},
        {.id = FindingId::IdleHeld, .gpus = {gpu}, .job = JobKey::parse(job), .start = Time{1h}, .end = Time{2h}}};
    diagnose::drop_overruled(findings, {});
    return findings.size();
  };
  EXPECT_EQ(left_if_then_held_by("slurm 1"), 1U);
  EXPECT_EQ(left_if_then_held_by("slurm 2"), 2U);
}

TEST(Clocks, OneLostClockIsCountedOnce) {
  const diagnose::Diagnosis diagnosis =
      demo_but("power-capped", [](Gpu& gpu, int, int) { gpu.throttle_reasons = 0x24; });
  ASSERT_EQ(diagnosis.findings.size(), 2U);
  EXPECT_NEAR(diagnosis.findings[0].seconds_lost + diagnosis.findings[1].seconds_lost, 30 * (1 - 1170.0 / 1980), 0.01);
}

TEST(Memory, CachesWarmUpAndPreallocationAreNotLeaks) {
  for (const auto& gib_at : std::vector<std::function<double(int)>>{
           [](int) { return 73.5; },
           [](int second) { return 10 + std::min(second, 200) / 10.0; },
           [](int second) { return 40 - 30 * std::exp(-second / 200.0); },
           [](int second) { return 10 + 2 * std::floor(std::log2(1 + second)); },
           [](int second) { return second < 450 ? 20 : 35; },
           [](int second) { return 20 + (second % 100) / 10.0; },
       }) {
    EXPECT_EQ(verdict(diagnosis_of({1, 900, [&](Gpu& gpu, int, int second) { gpu.memory_gib = gib_at(second); }})), "")
        << gib_at(600);
  }
}

TEST(Memory, ALeakIsSuspectedEarlyAndFoundWhenItStartsLate) {
  EXPECT_TRUE(mentions({view::wording_of(demo("memory-leak").findings.at(0)).summary}, "full in 113 min"));
  EXPECT_EQ(verdict(demo_but("memory-leak", as_it_is, 60)), "memory-leak?");
  EXPECT_EQ(verdict(diagnosis_of({1, 300, [](Gpu& gpu, int, int second) { gpu.memory_gib = 48 + second / 10.0; }})),
            "memory-leak");
  EXPECT_EQ(
      verdict(diagnosis_of(
          {1, 2400, [](Gpu& gpu, int, int second) { gpu.memory_gib = 30 + std::max(0, second - 1500) / 200.0; }})),
      "memory-leak");
}

TEST(Memory, FullIsNoAlarmUnlessTheJobSuffers) {
  EXPECT_EQ(verdict(demo_but("memory-pressure", [](Gpu& gpu, int, int) { gpu.memory_gib = 78.9; })),
            "memory-pressure/no-headroom(info)");
  EXPECT_EQ(verdict(demo_but("out-of-memory", [](Gpu& gpu, int, int) { gpu.memory_gib = 40; })), "job-failed");
  EXPECT_EQ(verdict(demo_but("out-of-memory", [](Gpu& gpu, int, int) { gpu.memory_gib = 73.3; })),
            "job-failed memory-pressure/failed-when-full(info)");
  for (const int status : {0, 130})
    EXPECT_EQ(verdict(diagnosis_of({1, 10, [](Gpu& gpu, int, int) { gpu.memory_gib = 77; }, status})), "");
}

TEST(Links, AreJudgedOnlyUnderLoad) {
  EXPECT_EQ(verdict(diagnosis_of({1, 30,
                                  [](Gpu& gpu, int, int second) {
                                    gpu.busy = second >= 10 ? 1 : 0;
                                    gpu.pcie_generation = second >= 14 ? 5 : 1;
                                  }})),
            "");
  EXPECT_EQ(verdict(diagnosis_of({1, 30, [](Gpu& gpu, int, int) { gpu.pcie_generation = 1; }})),
            "link-degraded/pcie(info)");
}

TEST(Oversized, NeedsRoomInBothMemoryAndCompute) {
  EXPECT_TRUE(mentions({view::wording_of(demo("oversized").findings.at(0)).summary}, "3g.40gb"));
  EXPECT_EQ(verdict(demo_but("oversized", [](Gpu& gpu, int, int) { gpu.memory_gib = 39; })), "");
  EXPECT_EQ(verdict(demo_but("oversized", [](Gpu& gpu, int, int) { gpu.kernels.sm = 0.6; })), "");
}

TEST(SensorStuck, SteadyPowerOnASteadyGpuIsFine) {
  EXPECT_EQ(verdict(demo_but("sensor-stuck", [](Gpu& gpu, int, int) { gpu.celsius = 60; })), "");
}

TEST(Regression, GoesByTheWorkloadsOwnSpread) {
  const auto at = [](double rate, std::vector<double> history) {
    return verdict(
        diagnosis_of({1, 10, [=](Gpu& gpu, int, int) { gpu.tokens_per_second = rate; }, 0, std::move(history)}));
  };
  EXPECT_EQ(at(940, {1000, 1004, 997, 1001, 999}), "regression/throughput");
  EXPECT_EQ(at(940, {1000, 1080, 910, 1040, 950}), "");
  EXPECT_EQ(at(940, {1000, 1004, 300, 1001, 999}), "regression/throughput");
  EXPECT_EQ(at(1500, {1000, 1004, 997}), "");
  EXPECT_EQ(at(500, {1000, 1004}), "");
}

}  // namespace
}  // namespace gpuwhy
