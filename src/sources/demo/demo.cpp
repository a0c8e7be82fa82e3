#include "sources/demo/demo.h"

#include <array>

#include <cmath>
#include "base/text.h"

namespace gpuwhy::sources {
namespace {

constexpr Kernels kSpin{.sm = 0.12, .tensor = 0, .fp32 = 0, .dram = 0, .memory_busy = 0, .watts = 122};

void leave_gaps(SimulatedGpu& gpu) {
  gpu.busy = 0.3;
  gpu.memory_gib = 18.2;
  gpu.celsius = 44;
  gpu.main_cpu = 0.35;
}

void starve(SimulatedGpu& gpu) {
  leave_gaps(gpu);
  gpu.workers = 2;
  gpu.worker_cpu = 1;
}

// The loader is ahead, and the loop itself runs this code in the gaps.
void hold_back(SimulatedGpu& gpu, Code code) {
  leave_gaps(gpu);
  gpu.busy = 0.48;
  gpu.step = 0.5;
  gpu.main_cpu = 1;
  gpu.worker_cpu = 0.08;
  gpu.worker_queue_wait = 0.9;
  gpu.python.in_gaps = code;
}

void hold_down(SimulatedGpu& gpu, uint64_t reasons, double clock_mhz, double watts) {
  gpu.throttle_reasons = reasons;
  gpu.clock_mhz = clock_mhz;
  gpu.kernels.watts = watts;
}

// Four people's jobs, and a GPU to spare.
void share_a_node(SimulatedGpu& gpu, int index, int second) {
  gpu.is_a_rank = index < 4;
  gpu.user = sprint("user{}", std::max(index - 2, 1));
  gpu.job = sprint("job-{}", gpu.user);
  gpu.belongs_to.slurm_job = std::to_string(4710 + std::max(index - 2, 1));
  if (index < 4) {
    gpu.command = "python pretrain.py --config configs/7b.yaml";
    gpu.busy = 0.97 + 0.03 * std::sin(second * 0.9 + index);
    gpu.memory_gib = 68.4;
    gpu.celsius = 63 + index;
    gpu.read_mb_per_second = 6;
    gpu.python.in_gaps = Code::Forward;
  } else if (index == 4) {
    gpu.command = "python finetune.py --data images/ --workers 2";
    if (second >= 20) starve(gpu);
    gpu.python = {.in_gaps = Code::WaitForWorkers, .in_workers = Code::Decode};
    gpu.step = 3.3;
    gpu.workers = 2;
    gpu.memory_gib = 18.2;
  } else if (index == 5) {
    gpu.command = "python sweep.py --lr 3e-4";
    gpu.celsius = std::min(70 + second / 3, 88);
    if (gpu.celsius == 88) hold_down(gpu, 0x20, 1395, 470);
  } else {
    gpu.command = index == 6 ? "python -m ipykernel_launcher" : "";
    gpu.busy = gpu.main_cpu = 0;
    gpu.memory_gib = index == 6 ? 23.5 : 0;
    gpu.workers = 0;
    gpu.celsius = 33;
  }
}

// vLLM decodes for a fair number of clients.
SimulatedServer& serve(SimulatedGpu& gpu) {
  gpu.command = "vllm serve demo-8b";
  gpu.is_a_rank = false;
  gpu.workers = 0;
  gpu.memory_gib = 72.4;
  gpu.kernels = {.sm = 0.78, .tensor = 0.16, .fp32 = 0.03, .dram = 0.55, .memory_busy = 0.68, .watts = 480};
  return gpu.server.emplace();
}

// The number that run wavers, as it does unless a limit holds it.
SimulatedServer& overload(SimulatedGpu& gpu, int second, double running, double waiting) {
  SimulatedServer& server = serve(gpu);
  server.running = running + second * 7 % 11 - 5;
  server.waiting = running + waiting - server.running;
  server.connections = running + waiting;
  server.queue_seconds = waiting / server.requests;
  return server;
}

void fill_the_cache(SimulatedGpu& gpu, int /*index*/, int second) {
  SimulatedServer& server = overload(gpu, second, 92, 310);
  server.settings = {{ServerSetting::MemoryShare, "0.8"}, {ServerSetting::MaxRequests, "256"}};
  server.request_limit = 256;
  server.kv_use = 0.99;
  server.preemptions = 9;
  gpu.memory_gib = 64.3;
}

void serve_few(SimulatedGpu& gpu, int /*index*/, int second) {
  SimulatedServer& server = serve(gpu);
  server.running = server.connections = 1 + second % 2;
  server.requests = 0.5;
  server.kv_use = 0.02;
  server.steps = 110;
}

// Rank 2 raises an exception, and the others lose their connection to it.
void fail_in_one_rank(SimulatedGpu& gpu, int index, int second) {
  if (second < 19) return;
  const FramePtr call = index == 2 ? make_frame("train", "/home/demo/train.py", 84, "batch = collate(samples)")
                                   : make_frame("train", "/home/demo/train.py", 88, "dist.all_reduce(loss)");
  gpu.ends = {.kind = FailureKind::PeerGone,
              .rank = index,
              .exit_status = 1,
              .message = "RuntimeError: Connection closed by peer",
              .stack = make_stack({call})};
  if (index != 2) return;
  gpu.ends->kind = FailureKind::Exception;
  gpu.ends->message = "ValueError: expected 3 channels, got 1";
  gpu.ends->stack = make_stack({call, make_frame("collate", "/home/demo/data.py", 41, "check_channels(image)")});
}

// clang-format off
constexpr auto kScenarios = std::to_array<DemoScenario>({
    {"healthy", 1, 10, [](SimulatedGpu& gpu, int, int) { gpu.tokens_per_second = 10500; }},
    {"input-starved", 1, 10, [](SimulatedGpu& gpu, int, int) {
       starve(gpu);
       gpu.tokens_per_second = 3150;
     }},
    {"starved-rank", 4, 10, [](SimulatedGpu& gpu, int index, int) {
       if (index == 2) starve(gpu);
       // The others do the same 0.3 s of work, and spin for the rest.
       if (index != 2) gpu.kernels = {.sm = 0.36, .tensor = 0.17, .fp32 = 0.02, .dram = 0.1, .memory_busy = 0.14, .watts = 270};
     }},
    {"cpu-quota", 1, 10, [](SimulatedGpu& gpu, int, int) {
       leave_gaps(gpu);
       gpu.workers = 8;
       gpu.worker_cpu = 0.21;
       gpu.worker_run_queue = 0.75;
       gpu.quota_cores = 2;
       gpu.throttled = 1;
     }},
    {"cpu-affinity", 1, 10, [](SimulatedGpu& gpu, int, int) {
       leave_gaps(gpu);
       gpu.workers = 8;
       gpu.worker_cpu = 0.21;
       gpu.worker_run_queue = 0.78;
       gpu.allowed_cpus = 2;
     }},
    {"storage", 1, 10, [](SimulatedGpu& gpu, int, int) {
       leave_gaps(gpu);
       gpu.worker_cpu = 0.15;
       gpu.worker_blocked = 0.8;
       gpu.read_mb_per_second = 30;
       gpu.io_pressure = 0.7;
     }},
    {"host-memory", 1, 10, [](SimulatedGpu& gpu, int, int) {
       leave_gaps(gpu);
       gpu.worker_blocked = 0.4;
       gpu.memory_pressure = 0.45;
     }},
    {"loader-latency", 1, 10, [](SimulatedGpu& gpu, int, int) {
       leave_gaps(gpu);
       gpu.worker_cpu = 0.08;
       gpu.worker_data_wait = 0.9;
     }},
    {"worker-restarts", 1, 30, [](SimulatedGpu& gpu, int, int second) {
       const bool starting = second % 6 < 2;
       gpu.epoch_seconds = 6;
       gpu.busy = gpu.main_cpu = starting ? 0 : 1;
       gpu.worker_cpu = starting ? 1 : 0.2;
       gpu.worker_queue_wait = 1 - gpu.worker_cpu;
     }},
    {"slow-transform", 1, 10, [](SimulatedGpu& gpu, int, int) {
       starve(gpu);
       gpu.tokens_per_second = 3150;
       gpu.python = {.in_gaps = Code::WaitForWorkers, .in_workers = Code::Decode};
     }},
    {"no-workers", 1, 10, [](SimulatedGpu& gpu, int, int) {
       hold_back(gpu, Code::Fetch);
       gpu.workers = 0;
     }},
    {"pin-memory", 1, 10, [](SimulatedGpu& gpu, int, int) {
       hold_back(gpu, Code::WaitForWorkers);
       gpu.python.is_pinning = true;
     }},
    {"logging", 1, 10, [](SimulatedGpu& gpu, int, int) {
       hold_back(gpu, Code::Logging);
       gpu.main_cpu = 0.5;
     }},
    {"own-code", 1, 10, [](SimulatedGpu& gpu, int, int) { hold_back(gpu, Code::OwnLoop); }},
    {"gc", 1, 10, [](SimulatedGpu& gpu, int, int) { hold_back(gpu, Code::Gc); }},
    {"sync", 1, 10, [](SimulatedGpu& gpu, int, int) {
       hold_back(gpu, Code::Forward);
       gpu.step = 0.03;
       gpu.python.while_busy = Code::Sync;
     }},
    {"validation", 1, 70, [](SimulatedGpu& gpu, int, int second) {
       const int into_epoch = second % 20;
       gpu.busy = into_epoch < 14 ? 1 : 0;
       gpu.python = {.in_gaps = Code::Metrics, .while_busy = into_epoch < 12 ? Code::Step : Code::Evaluate};
     }},
    {"compile", 1, 120, [](SimulatedGpu& gpu, int, int second) {
       gpu.age = 10s;
       gpu.busy = second < 80 ? 0 : 1;
       gpu.python.in_gaps = Code::Compile;
     }},
    {"blocked", 1, 10, [](SimulatedGpu& gpu, int, int) {
       leave_gaps(gpu);
       gpu.worker_cpu = 0.08;
       gpu.worker_queue_wait = 0.9;
     }},
    {"host-bound", 1, 10, [](SimulatedGpu& gpu, int, int) {
       leave_gaps(gpu);
       gpu.workers = 0;
       gpu.main_cpu = 1;
     }},
    {"cpu-offload", 1, 12, [](SimulatedGpu& gpu, int, int) {
       leave_gaps(gpu);
       gpu.step = 2;
       gpu.workers = 0;
       gpu.main_cpu = 9;
     }},
    {"underused", 1, 30, [](SimulatedGpu& gpu, int, int) {
       leave_gaps(gpu);
       gpu.command = "python serve.py";
       gpu.busy = 0.15;
       gpu.step = 2;
       gpu.workers = 0;
       gpu.main_cpu = 0.2;
     }},
    {"idle-held", 1, 1200, [](SimulatedGpu& gpu, int, int) {
       gpu.command = "python -m ipykernel_launcher";
       gpu.busy = gpu.main_cpu = 0;
       gpu.workers = 0;
       gpu.celsius = 34;
     }},
    {"work-stopped", 1, 600, [](SimulatedGpu& gpu, int, int second) {
       if (second < 90) return;
       gpu.busy = gpu.main_cpu = gpu.worker_cpu = 0;
       gpu.celsius = 38;
     }},
    {"memory-bound", 1, 10, [](SimulatedGpu& gpu, int, int) {
       gpu.command = "python generate.py";
       gpu.workers = 0;
       gpu.kernels = {.sm = 0.85, .tensor = 0.07, .fp32 = 0.03, .dram = 0.74, .memory_busy = 0.92, .watts = 430};
     }},
    {"launch-bound", 1, 10, [](SimulatedGpu& gpu, int, int) {
       gpu.busy = 0.92;
       gpu.step = 0.01;
       gpu.kernels = {.sm = 0.09, .tensor = 0.01, .fp32 = 0.02, .dram = 0.03, .memory_busy = 0.04, .watts = 150};
     }},
    {"hang", 4, 150, [](SimulatedGpu& gpu, int index, int second) {
       if (second < 20) return;
       gpu.kernels = kSpin;
       gpu.worker_cpu = gpu.pcie_gb_per_second = 0;
       if (index == 3) gpu.busy = gpu.main_cpu = 0;
     }},
    {"rank-absent", 8, 30, [](SimulatedGpu& gpu, int index, int second) {
       gpu.python.in_gaps = Code::Step;
       if (second < 10) return;
       gpu.kernels = kSpin;
       gpu.worker_cpu = gpu.pcie_gb_per_second = 0;
       gpu.python = {.in_gaps = Code::Upload, .while_busy = Code::AllReduce};
       if (index == 3) gpu.busy = gpu.main_cpu = 0;
     }},
    {"collective-mismatch", 4, 30, [](SimulatedGpu& gpu, int index, int second) {
       gpu.python.in_gaps = Code::Step;
       if (second < 10) return;
       gpu.kernels = kSpin;
       gpu.worker_cpu = gpu.pcie_gb_per_second = 0;
       gpu.python.while_busy = index == 2 ? Code::Barrier : Code::AllReduce;
     }},
    {"thermal-throttling", 1, 30, [](SimulatedGpu& gpu, int, int) {
       hold_down(gpu, 0x20, 1395, 470);
       gpu.celsius = 88;
     }},
    {"power-capped", 1, 30, [](SimulatedGpu& gpu, int, int) {
       hold_down(gpu, 0x4, 1170, 399);
       gpu.power_limit = 400;
     }},
    {"hardware-slowdown", 1, 30, [](SimulatedGpu& gpu, int, int) { hold_down(gpu, 0x88, 495, 205); }},
    {"gpu-lost", 2, 30, [](SimulatedGpu& gpu, int index, int second) {
       gpu.job = sprint("job-{}", index);
       if (index == 1 && second >= 12) gpu.health = Health::Lost;
     }},
    {"gpu-fault", 2, 30, [](SimulatedGpu& gpu, int index, int second) {
       gpu.job = sprint("job-{}", index);
       if (index != 1 || second < 26) return;
       if (second == 26) gpu.xid = 48;
       if (second == 27) gpu.xid = 63;
       gpu.busy = gpu.memory_gib = 0;
       gpu.command.clear();
     }},
    {"driver-unresponsive", 2, 30, [](SimulatedGpu& gpu, int index, int second) {
       gpu.job = sprint("job-{}", index);
       if (index == 1 && second >= 12) gpu.health = Health::Unresponsive;
     }},
    {"sensor-stuck", 1, 120, [](SimulatedGpu& gpu, int, int second) {
       gpu.stuck_watts = 71.4;
       gpu.celsius = std::min(35 + second / 2, 66);
     }},
    {"unused-gpu", 4, 30, [](SimulatedGpu& gpu, int index, int) {
       if (index == 0) return;
       gpu.busy = 0;
       gpu.memory_gib = 0.5;
     }},
    {"checkpoint-stalls", 2, 900, [](SimulatedGpu& gpu, int index, int second) {
       if (second % 200 < 170) return;
       if (index == 0) gpu.written_mb_per_second = 900;
       if (index == 0) gpu.busy = 0;
       if (index == 1) gpu.kernels = kSpin;  // at the barrier
     }},
    {"periodic-stalls", 4, 600, [](SimulatedGpu& gpu, int index, int second) {
       if (second % 100 < 75) return;
       gpu.kernels = kSpin;
       gpu.worker_cpu = 0;
       if (index == 0) gpu.busy = 0;
     }},
    {"slow-start", 1, 1200, [](SimulatedGpu& gpu, int, int second) {
       gpu.age = 0s;
       if (second >= 660) return;
       gpu.busy = 0;
       gpu.memory_gib = 0.5 + std::floor(second / 20.0);
       gpu.read_mb_per_second = 12;
     }},
    {"memory-spill", 1, 120, [](SimulatedGpu& gpu, int, int second) {
       gpu.memory_gib = second < 30 ? 70 : 78.9;
       if (second < 30) return;
       gpu.pcie_gb_per_second = 22;
       gpu.kernels = {.sm = 0.9, .tensor = 0.02, .fp32 = 0.01, .dram = 0.02, .memory_busy = 0.03, .watts = 170};
     }},
    {"stray-context", 4, 10, [](SimulatedGpu& gpu, int index, int) {
       gpu.memory_gib = index == 0 ? 76 : 73;
       if (index > 0) gpu.stray_gib = 1;
     }},
    {"transfer-bound", 1, 10, [](SimulatedGpu& gpu, int, int) {
       gpu.pcie_gb_per_second = 48;
       gpu.kernels = {.sm = 0.14, .tensor = 0.05, .fp32 = 0.01, .dram = 0.06, .memory_busy = 0.09, .watts = 190};
     }},
    {"no-tensor-cores", 1, 10, [](SimulatedGpu& gpu, int, int) {
       gpu.kernels = {.sm = 0.97, .tensor = 0, .fp32 = 0.72, .dram = 0.12, .memory_busy = 0.17, .watts = 590};
     }},
    {"straggler", 4, 180, [](SimulatedGpu& gpu, int index, int) {
       if (index == 1) hold_down(gpu, 0x20, 1485, 480);
       if (index == 1) gpu.celsius = 88;
       if (index != 1) gpu.kernels.tensor *= 0.75;
     }},
    {"imbalance", 4, 180, [](SimulatedGpu& gpu, int index, int) {
       if (index != 3) gpu.kernels = {.sm = 0.6, .tensor = 0.33, .fp32 = 0.04, .dram = 0.21, .memory_busy = 0.27, .watts = 420};
     }},
    {"communication-bound", 4, 20, [](SimulatedGpu& gpu, int, int second) {
       gpu.kernels = {.sm = 0.62, .tensor = 0.33, .fp32 = 0.04, .dram = 0.24, .memory_busy = 0.3, .watts = 430};
       if (second == 15) gpu.traced_communication = 0.4;
     }},
    {"slow-rank", 4, 30, [](SimulatedGpu& gpu, int index, int) {
       gpu.busy = 0.6;
       gpu.python.in_gaps = index == 2 ? Code::Upload : Code::AllReduce;
     }},
    {"contention", 1, 10, [](SimulatedGpu& gpu, int, int) { gpu.neighbour_share = 0.45; }},
    {"clocks-limited", 1, 10, [](SimulatedGpu& gpu, int, int) { hold_down(gpu, 0x2, 1200, 390); }},
    {"memory-leak", 1, 900, [](SimulatedGpu& gpu, int, int second) { gpu.memory_gib = 41 + second / 200.0; }},
    {"memory-pressure", 1, 60, [](SimulatedGpu& gpu, int, int second) { gpu.memory_gib = second % 12 < 8 ? 78.9 : 68; }},
    {"out-of-memory", 1, 20, [](SimulatedGpu& gpu, int, int second) { gpu.memory_gib = second < 16 ? 60 : 78.8; }, 1},
    {"job-failed", 4, 20, fail_in_one_rank, 1},
    {"shared-memory", 1, 10, [](SimulatedGpu& gpu, int, int) { gpu.shared_memory_used = 0.98; }},
    {"link-degraded", 1, 10, [](SimulatedGpu& gpu, int, int second) { gpu.pcie_lanes = second < 2 ? 16 : 4; }},
    {"running-hot", 1, 30, [](SimulatedGpu& gpu, int, int) { gpu.celsius = 85; }},
    {"cooling-degraded", 1, 30, [](SimulatedGpu& gpu, int, int) { gpu.celsius = 79; }, {}, 0,
     [](SimulatedChassis& chassis, int) { chassis.fans[2] = {.rpm = 0, .health = 2}; }},
    {"hotter-than-peers", 4, 180, [](SimulatedGpu& gpu, int index, int) { gpu.celsius = index == 2 ? 84 : 60 + index; }},
    {"oversized", 1, 660, [](SimulatedGpu& gpu, int, int) {
       gpu.memory_gib = 6;
       gpu.kernels = {.sm = 0.28, .tensor = 0.09, .fp32 = 0.03, .dram = 0.12, .memory_busy = 0.16, .watts = 210};
     }},
    {"regression", 1, 60, [](SimulatedGpu& gpu, int, int) { gpu.tokens_per_second = 8900; }, 0, 10500},
    {"server-healthy", 1, 20, [](SimulatedGpu& gpu, int, int) { serve(gpu); }},
    {"server-idle", 1, 20, [](SimulatedGpu& gpu, int, int) {
       serve(gpu) = {.running = 0, .kv_use = 0, .steps = 0, .requests = 0, .front_end_cpu = 0, .connections = 0};
       gpu.busy = gpu.main_cpu = 0;
     }},
    {"server-batch", 1, 20, [](SimulatedGpu& gpu, int, int second) { overload(gpu, second, 180, 900 - 8 * second).kv_use = 0.97; }},
    {"server-saturated", 1, 20, fill_the_cache},
    {"server-limit", 1, 20, [](SimulatedGpu& gpu, int, int) {
       serve(gpu) = {.settings = {{ServerSetting::MaxRequests, "8"}}, .running = 8, .waiting = 40, .request_limit = 8, .kv_use = 0.07,
                     .steps = 100, .requests = 3, .queue_seconds = 13};
     }},
    {"server-prefill", 1, 20, [](SimulatedGpu& gpu, int, int second) {
       SimulatedServer& server = overload(gpu, second, 20, 30);
       server.settings = {{ServerSetting::MaxStepTokens, "2048"}};
       server.steps = 12;
       server.requests = 2;
       server.prompt_tokens = 12'000;
       server.prefill_seconds = 5.5;
       server.queue_seconds = 15;
       gpu.kernels = {};
     }},
    {"server-compute", 1, 20, [](SimulatedGpu& gpu, int, int second) {
       SimulatedServer& server = overload(gpu, second, 410, 120);
       server.request_limit = 1024;
       server.kv_use = 0.7;
       server.steps = 22;
       server.requests = 30;
       server.queue_seconds = 4;
       server.prompt_tokens = 400;
       gpu.kernels = {.tensor = 0.64, .watts = 660};
     }},
    {"server-cpu", 1, 20, [](SimulatedGpu& gpu, int, int second) {
       overload(gpu, second, 60, 90).steps = 16;
       gpu.busy = 0.32;
       gpu.step = 0.06;
       gpu.quota_cores = 1;
       gpu.throttled = 0.9;
       gpu.main_cpu = 0.7;
     }},
    {"server-offload", 1, 20, [](SimulatedGpu& gpu, int, int) {
       serve(gpu) = {.product = ServerProduct::Ollama, .port = 11434, .settings = {{ServerSetting::ContextLength, "131072"}},
                     .running = 1, .request_limit = 1, .kv_use = {}, .steps = 3, .requests = 0, .connections = 1, .model_gib = 115, .offloaded = 0.33};
       gpu.command = "ollama runner --port 40123";
       gpu.program = "ollama";
       gpu.memory_gib = 77;
       gpu.busy = 0.12;
       gpu.step = 0.05;
       gpu.main_cpu = 8;
     }},
    {"server-eager", 1, 20, [](SimulatedGpu& gpu, int, int) {
       serve(gpu) = {.settings = {{ServerSetting::Eager, "--enforce-eager"}}, .running = 12, .kv_use = 0.1, .requests = 2};
       gpu.command += " --enforce-eager";
       gpu.busy = 0.45;
       gpu.step = 0.02;
     }},
    {"server-underused", 1, 20, serve_few},
    {"server-hang", 1, 40, [](SimulatedGpu& gpu, int, int second) {
       SimulatedServer& server = serve(gpu);
       if (second < 10) return;
       server.steps = server.requests = 0;
       gpu.kernels = kSpin;
     }},
    {"two-servers", 2, 20, [](SimulatedGpu& gpu, int index, int second) {
       (index == 0 ? fill_the_cache : serve_few)(gpu, index, second);
       gpu.server->port += index;
       gpu.job = sprint("server-{}", index);
     }},
    {"shared-node", 8, 180, share_a_node},
    {"long-run", 1, 3600, [](SimulatedGpu& gpu, int, int second) {
       gpu.age = 0s;
       if (second < 120) leave_gaps(gpu);
       if (second < 120) gpu.main_cpu = 1;
       if (second >= 2000 && second < 2600) starve(gpu);
     }},
});
// clang-format on

Simulation simulation_of(const DemoScenario& scenario) {
  Simulation simulation{scenario.gpus, scenario.seconds, scenario.script, scenario.exit_status};
  simulation.chassis = scenario.chassis;
  for (const double wobble : {1.0, 0.99, 1.012, 0.995, 1.004, 0.982}) {
    if (scenario.usual_tokens_per_second > 0)
      simulation.earlier_tokens_per_second.push_back(scenario.usual_tokens_per_second * wobble);
  }
  return simulation;
}

}  // namespace

std::span<const DemoScenario> demo_scenarios() { return kScenarios; }

Result<std::unique_ptr<Source>> open_demo(std::string_view name) {
  std::vector<std::string> names;
  for (const DemoScenario& scenario : kScenarios) {
    if (scenario.name == name) return simulate(sprint("{}{}", kDemoPrefix, name), simulation_of(scenario));
    names.emplace_back(scenario.name);
  }
  return fail_usage("there is no demo scenario '{}'. The scenarios are: {}", name, join(names, ", "));
}

}  // namespace gpuwhy::sources
