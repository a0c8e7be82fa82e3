#include "diagnose/window/process_kinds.h"
#include "support.h"

namespace gpuwhy {
namespace {

using Gpu = sources::SimulatedGpu;

// A GPU that is 30% busy, behind four workers that are mostly asleep.
diagnose::Diagnosis with_sleeping_workers(const std::function<void(Gpu&)>& change) {
  return diagnosis_of({1, 20, [&](Gpu& gpu, int, int) {
                         gpu.busy = gpu.main_cpu = 0.3;
                         gpu.worker_cpu = 0.05;
                         change(gpu);
                       }});
}

TEST(SleepingWorkers, AreNoEvidenceByThemselves) {
  const diagnose::Diagnosis diagnosis = with_sleeping_workers([](Gpu&) {});
  ASSERT_EQ(verdict(diagnosis), "underused");
  EXPECT_FALSE(mentions(view::wording_of(diagnosis.findings[0]).advice, "num_workers"));
}

TEST(SleepingWorkers, AreTheLimitIfTheySleepInTheDataSet) {
  EXPECT_EQ(verdict(with_sleeping_workers([](Gpu& gpu) { gpu.worker_data_wait = 0.9; })),
            "input-starved/loader-latency");
  // One of the four waits for its data, and the loop may be waiting for that one.
  EXPECT_EQ(verdict(with_sleeping_workers([](Gpu& gpu) {
              gpu.worker_data_wait = 0.25;
              gpu.worker_queue_wait = 0.7;
            })),
            "underused");
}

TEST(SleepingWorkers, ThatAreAheadLeaveTheLoop) {
  const auto with_main_cpu = [](double cores) {
    return verdict(with_sleeping_workers([&](Gpu& gpu) {
      gpu.worker_queue_wait = 0.95;
      gpu.main_cpu = cores;
    }));
  };
  EXPECT_EQ(with_main_cpu(0.02), "host-bound/blocked");
  EXPECT_EQ(with_main_cpu(0.3), "host-bound/blocked");  // it spins while the GPU works
  EXPECT_EQ(with_main_cpu(0.7), "host-bound/single-thread");
  EXPECT_EQ(with_main_cpu(1), "host-bound/single-thread");
}

// Epochs of 10 s, of which the GPU is idle for the first three.
diagnose::Diagnosis with_epochs(const std::function<void(Gpu&, bool)>& change) {
  return diagnosis_of({1, 60, [&](Gpu& gpu, int, int second) {
                         const bool in_gap = second % 10 < 3;
                         gpu.epoch_seconds = 10;
                         gpu.busy = gpu.main_cpu = in_gap ? 0 : 1;
                         gpu.worker_cpu = in_gap ? 1 : 0.3;
                         change(gpu, in_gap);
                       }});
}

TEST(WorkerRestarts, AreCountedWithTheirWorkers) {
  const diagnose::Diagnosis diagnosis = with_epochs([](Gpu&, bool) {});
  ASSERT_EQ(verdict(diagnosis), "input-starved/worker-restarts");
  EXPECT_EQ(diagnosis.findings[0].facts.number(Fact::Workers), 4);
  EXPECT_EQ(diagnosis.findings[0].facts.number(Fact::WorkerRestarts), 5);
}

TEST(WorkerRestarts, AreNotTheCauseOfGapsInEveryStep) {
  const diagnose::Diagnosis diagnosis = with_epochs([](Gpu& gpu, bool) {
    gpu.busy = gpu.main_cpu = 0.3;
    gpu.worker_cpu = 1;
  });
  ASSERT_EQ(verdict(diagnosis), "input-starved/loader-cpu");
  EXPECT_EQ(diagnosis.findings[0].facts.number(Fact::Workers), 4);
}

TEST(WorkerRestarts, DoNotHideASlowLoopWithShortEpochs) {
  EXPECT_EQ(verdict(with_sleeping_workers([](Gpu& gpu) {
              gpu.epoch_seconds = 2;
              gpu.step = 0.02;
              gpu.busy = 0.6;
              gpu.main_cpu = 1;
              gpu.worker_queue_wait = 0.9;
            })),
            "host-bound/single-thread");
}

TEST(WorkerRestarts, AreNotTheCauseOfAPauseBetweenEpochs) {
  EXPECT_FALSE(contains(verdict(with_epochs([](Gpu& gpu, bool in_gap) { gpu.workers = in_gap ? 0 : 4; })), "restarts"));
}

bool is_a_server(const char* command) {
  return diagnose::is_model_server({.process = share({.kind = EntityKind::Process, .command = command})});
}

TEST(ModelServers, AreKnownByProgramModuleOrScript) {
  for (const char* command :
       {"/opt/venv/bin/python3 /opt/venv/bin/vllm serve m", "python -u -m vllm.entrypoints.openai.api_server --model m",
        "python3.12 -X faulthandler -m sglang.launch_server", "VLLM::EngineCore", "sglang::scheduler_TP0",
        "/usr/local/bin/ollama runner", "./llama-server -m x.gguf", "/opt/tritonserver/bin/tritonserver",
        "python /opt/conda/bin/text-generation-server serve m", "python serve_vllm.py"})
    EXPECT_TRUE(is_a_server(command)) << command;
  for (const char* command :
       {"/home/a/envs/vllm/bin/python train.py", "python /work/sglang/train.py", "python train.py vllm",
        "python -m trainer --engine vllm", "python train_with_vllm.py", "/opt/ollama/bin/finetune",
        "python examples/text-generation/train.py", "/envs/vllm/bin/python -c import vllm", ""})
    EXPECT_FALSE(is_a_server(command)) << command;
}

}  // namespace
}  // namespace gpuwhy
