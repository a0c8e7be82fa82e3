#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include <array>
#include "model/jobs/failure.h"
#include "model/source.h"
#include "sources/demo/simulated_server.h"
#include "sources/demo/simulated_stacks.h"

// A made-up machine of H100s that yields the samples a real one would. Demo scenarios and the tests script it.
namespace gpuwhy::sources {

// What a GPU's kernels do while they run. Shares are from 0 to 1.
struct Kernels {
  double sm = 0.92;
  double tensor = 0.55;
  double fp32 = 0.06;
  double dram = 0.35;
  double memory_busy = 0.45;
  double watts = 620;
};

// One GPU, its process and that process's surroundings, at one moment. The defaults are healthy training.
struct SimulatedGpu {
  double busy = 1;  // share of each step
  double step = 1;  // seconds
  Kernels kernels;
  bool counters = true;
  double memory_gib = 41;
  double power_limit = 700;
  double clock_mhz = 1980;
  double celsius = 62;
  uint64_t throttle_reasons = 0;  // NVIDIA's mask
  double pcie_gb_per_second = 0.2;
  int pcie_generation = 5;
  int pcie_lanes = 16;
  Health health = Health::Ok;
  std::optional<int> xid;  // raised in this second
  std::optional<double> stuck_watts;
  std::optional<double> fan_rpm;  // a card with a fan of its own

  std::string command = "python train.py";  // empty: no process
  std::string program = "python";
  std::string job = "demo-job";
  bool is_a_rank = true;  // on a machine with several GPUs
  std::optional<int> world_size;
  std::string user = "demo";
  Owner belongs_to;
  Duration age = 3h;    // of the process, when the watch begins
  double main_cpu = 1;  // cores
  double wake_ups = 0;  // a second
  bool is_stopped = false;
  double written_mb_per_second = 0;
  int workers = 4;
  bool workers_named = true;
  double worker_cpu = 0.4;  // each, as are the next five
  double worker_run_queue = 0;
  double worker_blocked = 0;
  double worker_data_wait = 0;
  double worker_queue_wait = 0;
  double read_mb_per_second = 0;
  int epoch_seconds = 0;  // the workers are replaced this often; 0 for never
  int allowed_cpus = 16;
  std::optional<double> quota_cores;
  double throttled = 0;
  double io_pressure = 0;
  double memory_pressure = 0;
  double network_mb_per_second = 0;
  double shared_memory_used = 0.1;
  double neighbour_share = 0;                  // of the busy time, taken by another user's job
  double stray_gib = 0;                        // that this rank also holds on GPU 0
  double tokens_per_second = 0;                // as this rank reports them; 0 for no reports
  std::optional<double> traced_communication;  // a trace comes in this second, as in simulated_trace()
  SimulatedPython python;
  std::optional<SimulatedServer> server;
  std::optional<Failure> ends;  // its process does, in this second
};

// What the machine's BMC sees. Health is as in sensor_health.
struct SimulatedChassis {
  struct Fan {
    std::optional<double> rpm = 5800;
    int health = 0;
  };

  std::array<Fan, 6> fans;
  std::array<int, 4> supply_health{};
  double inlet_celsius = 22;
};

struct Simulation {
  int gpus = 1;
  int seconds = 10;
  std::function<void(SimulatedGpu& gpu, int index, int second)> script;
  std::optional<int> exit_status;  // as under `run`
  std::vector<double> earlier_tokens_per_second;
  std::function<void(SimulatedChassis& chassis, int second)> chassis;  // none: no BMC
};

std::unique_ptr<Source> simulate(std::string name, Simulation simulation);

}  // namespace gpuwhy::sources
