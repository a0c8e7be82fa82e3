#include "sources/demo/simulation.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>
#include <set>

#include "base/units.h"
#include "model/hardware/sensor.h"
#include "model/hardware/throttle.h"
#include "model/stats.h"
#include "sources/demo/simulated_trace.h"

namespace gpuwhy::sources {
namespace {

constexpr Time kStart = std::chrono::sys_days{std::chrono::January / 5 / 2026} + 9h;
constexpr const char* kHost = "demo";
constexpr int kCpusPerGpu = 16;
constexpr double kHostGibPerGpu = 128;
constexpr double kProcessGib = 5.2;
constexpr double kWorkerGib = 1.4;
constexpr int kRingSamplesPerSecond = 6;
constexpr double kIdleWatts = 115;  // with a context, at full clock
constexpr double kTotalGib = 81559 * kMiB / kGiB;
constexpr double kReservedGib = 479 * kMiB / kGiB;

// Share of the time from `from` to `to` in which kernels ran: each step begins with its work.
double busy_share(const SimulatedGpu& gpu, double from, double to) {
  const auto busy_until = [&](double time) {
    return std::floor(time / gpu.step) * gpu.busy * gpu.step + std::min(std::fmod(time, gpu.step), gpu.busy * gpu.step);
  };
  return std::clamp((busy_until(to) - busy_until(from)) / (to - from), 0.0, 1.0);
}

int pid_on(const Entity& gpu) { return 18211 + 100 * gpu.index.value_or(0); }

class SimulatedSource final : public Source {
 public:
  SimulatedSource(std::string name, Simulation simulation)
      : name_(std::move(name)), simulation_(std::move(simulation)) {}

  SourceInfo info() const override { return {.kind = SourceKind::Demo, .name = name_, .simulated = true}; }

  // As live, the first sample only starts the counters.
  Result<std::optional<Sample>> next() override {
    if (second_ > simulation_.seconds) return std::nullopt;
    sample_ = {kStart + std::chrono::seconds{second_}, second_ > 0 ? 1s : 0s};
    double busy_cores = 0.2;
    double network = 0;
    double tokens = 0;
    double blocked = 0;
    double read = 0;
    double written = 0;
    double host_gib = 4;
    std::map<int, std::pair<SimulatedGpu, std::vector<EntityPtr>>> servers;  // by port
    for (int index = 0; index < simulation_.gpus; ++index) {
      SimulatedGpu gpu;
      if (simulation_.script) simulation_.script(gpu, index, std::max(second_ - 1, 0));
      const EntityPtr entity = add_gpu(gpu, index);
      if (gpu.health != Health::Ok || gpu.command.empty()) continue;
      add_job(gpu, *entity);
      if (gpu.server)
        servers.try_emplace(gpu.server->port, gpu, std::vector<EntityPtr>()).first->second.second.push_back(entity);
      busy_cores += gpu.main_cpu + gpu.workers * gpu.worker_cpu;
      tokens += gpu.tokens_per_second;
      blocked += gpu.workers * gpu.worker_blocked;
      read += gpu.workers * gpu.read_mb_per_second * 1e6;
      written += gpu.written_mb_per_second * 1e6;
      host_gib += kProcessGib + gpu.workers * kWorkerGib;
      network += gpu.network_mb_per_second * 1e6;
    }
    Observation& host =
        sample_.observe(share({.kind = EntityKind::Host, .id = "host:demo", .host = kHost, .name = kHost}));
    host.add(Metric::HostCpus, kCpusPerGpu * simulation_.gpus, sample_.time);
    count(host, Metric::HostCpuBusy, busy_cores);
    count(host, Metric::HostIowait, blocked);
    host.add(Metric::HostMemoryTotal, kHostGibPerGpu * simulation_.gpus * kGiB, sample_.time);
    host.add(Metric::HostMemoryAvailable, (kHostGibPerGpu * simulation_.gpus - host_gib) * kGiB, sample_.time);
    count(host, Metric::HostDiskRead, read);
    count(host, Metric::HostDiskWritten, written);
    count(host, Metric::HostNetworkReceived, network);
    count(host, Metric::HostNetworkSent, 0);
    add_reports(tokens);
    for (const auto& [port, server] : servers) add_server(server.first, server.second);
    if (simulation_.chassis) add_chassis();
    ++second_;
    return std::move(sample_);
  }

 private:
  void count(Observation& observation, Metric metric, double per_second) {
    observation.add(metric, totals_[{observation.entity->id, metric}] += per_second, sample_.time);
  }

  void add_reports(double tokens) {
    const bool ends = simulation_.exit_status && second_ == simulation_.seconds;
    if (tokens == 0 && !ends) return;
    Observation& job = sample_.observe(job_entity());
    if (tokens > 0) count(job, Metric::JobTokens, tokens);
    if (!ends) return;
    job.add(Metric::JobWallSeconds, second_, sample_.time);
    job.add(Metric::JobExitStatus, *simulation_.exit_status, sample_.time);
    sample_.events.push_back(baseline_event(Metric::JobTokens, simulation_.earlier_tokens_per_second, sample_.time));
  }

  void add_server(const SimulatedGpu& first, const std::vector<EntityPtr>& gpus) {
    const SimulatedServer server = first.server.value_or(SimulatedServer());
    Entity entity = make_server(server.product, kHost, sprint("127.0.0.1:{}", server.port));
    entity.pid = pid_on(*gpus.front());
    entity.process = sprint("pid:{}:1", pid_on(*gpus.front()));
    entity.user = first.user;
    entity.job = JobKey(JobKey::Named{first.job});
    for (const EntityPtr& gpu : gpus) entity.gpus.push_back(gpu->id);
    set_setting(entity, ServerSetting::Model, "demo-8b");
    for (const auto& [setting, value] : server.settings) set_setting(entity, setting, value);
    Observation& observation = sample_.observe(share(std::move(entity)));
    for (const auto& [metric, value] : readings_of(server, first.main_cpu)) {
      if (kind_of(metric) == MetricKind::Counter) {
        count(observation, metric, value);
      } else {
        observation.add(metric, value, sample_.time);
      }
    }
  }

  void add_chassis() {
    SimulatedChassis chassis;
    simulation_.chassis(chassis, std::max(second_ - 1, 0));
    const auto observe = [&](const std::string& name, SensorRole role, int health) -> Observation& {
      Observation& sensor = sample_.observe(share(sensor_entity(kHost, name, name, role)));
      sensor.add(Metric::SensorHealth, health, sample_.time);
      return sensor;
    };
    for (size_t i = 0; i < chassis.fans.size(); ++i) {
      observe(sprint("Fan {}", i + 1), SensorRole::Fan, chassis.fans[i].health)
          .add(Metric::SensorFanRpm, chassis.fans[i].rpm, sample_.time);
    }
    for (size_t i = 0; i < chassis.supply_health.size(); ++i)
      observe(sprint("PSU {}", i + 1), SensorRole::Supply, chassis.supply_health[i]);
    Observation& inlet = observe("Inlet", SensorRole::Inlet, 0);
    inlet.add(Metric::SensorTemperature, chassis.inlet_celsius, sample_.time);
    inlet.add(Metric::SensorTemperatureLimit, 38, sample_.time);
  }

  void add_neighbour(const SimulatedGpu& gpu, const Entity& device) {
    const std::string id = sprint("pid:{}:1", 9000 + *device.index);
    const Entity process{.kind = EntityKind::Process,
                         .id = id,
                         .host = kHost,
                         .pid = 9000 + *device.index,
                         .user = "demo2",
                         .command = "python sweep.py",
                         .owner = id,
                         .job = JobKey(JobKey::Process{id})};
    sample_.observe(share(process));
    add_client(device, process)
        .add(Metric::ClientUtilization, busy_in_last_second(gpu) * gpu.neighbour_share, sample_.time);
  }

  Observation& add_client(const Entity& device, const Entity& process) {
    return sample_.observe(share({.kind = EntityKind::Client,
                                  .id = sprint("{}/{}", device.id, *process.pid),
                                  .host = kHost,
                                  .gpu = device.id,
                                  .process = process.id,
                                  .pid = process.pid}));
  }

  double busy_in_last_second(const SimulatedGpu& gpu) const {
    return busy_share(gpu, std::max(second_ - 1, 0), std::max(second_, 1));
  }

  EntityPtr add_gpu(const SimulatedGpu& gpu, int index) {
    Entity entity{
        .kind = EntityKind::Gpu, .host = kHost, .name = "NVIDIA H100 80GB HBM3", .index = index, .vendor = "nvidia"};
    entity.id = gpu_id(entity);
    Observation& observation = sample_.observe(share(std::move(entity)), gpu.health);
    if (gpu.health == Health::Unresponsive && stalled_.insert(index).second) {
      sample_.events.push_back(
          {EventKind::DriverStalled, sample_.time, observation.entity->id, 4000, "nvmlDeviceGetMemoryInfo_v2"});
    }
    if (gpu.xid) sample_.events.push_back({EventKind::Xid, sample_.time, observation.entity->id, *gpu.xid});
    if (gpu.ends) sample_.events.push_back(event_of(*gpu.ends, sample_.time, observation.entity->id));
    if (gpu.health == Health::Ok) {
      add_gauges(gpu, observation);
      if (second_ > 0) add_activity(gpu, observation);
      if (gpu.traced_communication)
        observation.kernels = simulated_trace(*gpu.traced_communication, index, simulation_.gpus);
    }
    return observation.entity;
  }

  void add_gauges(const SimulatedGpu& gpu, Observation& observation) const {
    const auto add = [&](Metric metric, double value) { observation.add(metric, value, sample_.time); };
    add(Metric::MemoryUsed, gpu.memory_gib * kGiB);
    add(Metric::MemoryFree, (kTotalGib - kReservedGib - gpu.memory_gib) * kGiB);
    add(Metric::MemoryTotal, kTotalGib * kGiB);
    add(Metric::PowerLimit, gpu.power_limit);
    add(Metric::PowerDefaultLimit, 700);
    add(Metric::SmClock, gpu.clock_mhz * 1e6);
    add(Metric::SmClockMax, 1980e6);
    add(Metric::Temperature, gpu.celsius);
    add(Metric::TemperatureHeadroom, 87 - gpu.celsius);
    if (gpu.fan_rpm) add(Metric::FanRpm, *gpu.fan_rpm);
    add(Metric::PcieGeneration, gpu.pcie_generation);
    add(Metric::PcieGenerationMax, 5);
    add(Metric::PcieWidth, gpu.pcie_lanes);
    add(Metric::PcieWidthMax, 16);
    add(Metric::ProcessCount, gpu.command.empty() ? 0 : gpu.neighbour_share > 0 ? 2 : 1);
    add_throttle_reasons(observation, gpu.throttle_reasons, sample_.time);
  }

  void add_activity(const SimulatedGpu& gpu, Observation& observation) const {
    const Kernels& kernels = gpu.kernels;
    for (int slot = 0; slot < kRingSamplesPerSecond; ++slot) {
      const Time from = sample_.time - 1s + Duration{1s} * slot / kRingSamplesPerSecond;
      const Time to = sample_.time - 1s + Duration{1s} * (slot + 1) / kRingSamplesPerSecond;
      const double busy = busy_share(gpu, to_seconds(from - kStart), to_seconds(to - kStart));
      observation.add(Metric::Utilization, std::round(busy * 100) / 100, to, to - from);
      observation.add(Metric::MemoryBusy, std::round(busy * kernels.memory_busy * 100) / 100, to, to - from);
      observation.add(Metric::Power, gpu.stuck_watts.value_or(kIdleWatts + busy * (kernels.watts - kIdleWatts)), to,
                      to - from);
    }
    const double busy = busy_in_last_second(gpu);
    const auto add = [&](Metric metric, double value) { observation.add(metric, busy * value, sample_.time, 1s); };
    add(Metric::PcieRx, gpu.pcie_gb_per_second * 1e9);
    if (!gpu.counters) return;
    add(Metric::SmActive, kernels.sm);
    add(Metric::TensorActive, kernels.tensor);
    add(Metric::Fp32Active, kernels.fp32);
    add(Metric::DramActive, kernels.dram);
  }

  void add_job(const SimulatedGpu& gpu, const Entity& device) {
    const int pid = pid_on(device);
    const std::string id = sprint("pid:{}:1", pid);
    Entity process{.kind = EntityKind::Process,
                   .id = id,
                   .host = kHost,
                   .name = gpu.program,
                   .pid = pid,
                   .ancestors = {18200},
                   .started = kStart - gpu.age,
                   .user = gpu.user,
                   .command = gpu.command,
                   .owner = id,
                   .job = JobKey(JobKey::Named{gpu.job}),
                   .cgroup = "cgroup:" + id,
                   .belongs_to = gpu.belongs_to};
    if (simulation_.gpus > 1 && gpu.is_a_rank) process.rank = device.index;
    process.world_size = gpu.world_size;
    process.cpus.resize(gpu.allowed_cpus);
    std::iota(process.cpus.begin(), process.cpus.end(), kCpusPerGpu * *device.index);

    if (gpu.neighbour_share > 0) add_neighbour(gpu, device);
    if (gpu.stray_gib > 0) {
      const EntityPtr first_gpu = sample_.observations.front().entity;
      add_client(*first_gpu, process).add(Metric::ClientMemory, gpu.stray_gib * kGiB, sample_.time);
    }
    Observation& client = add_client(device, process);
    client.add(Metric::ClientMemory, gpu.memory_gib * kGiB, sample_.time);
    client.add(Metric::ClientUtilization, busy_in_last_second(gpu) * (1 - gpu.neighbour_share), sample_.time);
    Observation& main = sample_.observe(share(process));
    count(main, Metric::ProcessCpu, gpu.main_cpu);
    if (gpu.wake_ups > 0) count(main, Metric::ProcessWakeUps, gpu.wake_ups);
    if (gpu.is_stopped) main.add(Metric::ProcessStopped, 1, sample_.time);
    main.add(Metric::ProcessResident, kProcessGib * kGiB, sample_.time);
    count(main, Metric::ProcessWritten, gpu.written_mb_per_second * 1e6);
    main.add(Metric::ProcessSharedMemoryUsed, gpu.shared_memory_used * 64 * kMiB, sample_.time);
    main.add(Metric::ProcessSharedMemorySize, 64 * kMiB, sample_.time);
    if (gpu.python.in_gaps != Code::None && second_ > 0) add_stacks(gpu, main);
    add_cgroup(gpu, process.cgroup);

    process.name = gpu.workers_named ? "pt_data_worker" : "python";
    process.ancestors = {pid};
    const int epoch = gpu.epoch_seconds > 0 ? std::max(second_ - 1, 0) / gpu.epoch_seconds : 0;
    if (epoch > 0) process.started = kStart + std::chrono::seconds(epoch) * gpu.epoch_seconds;
    for (int i = 1; i <= gpu.workers; ++i) {
      process.pid = pid + i;
      process.id = sprint("pid:{}:{}", pid + i, epoch + 1);
      Observation& worker = sample_.observe(share(process));
      count(worker, Metric::ProcessCpu, gpu.worker_cpu);
      worker.add(Metric::ProcessResident, kWorkerGib * kGiB, sample_.time);
      count(worker, Metric::ProcessRunQueue, gpu.worker_run_queue);
      count(worker, Metric::ProcessRead, gpu.read_mb_per_second * 1e6);
      worker.add(Metric::ProcessBlocked, gpu.worker_blocked, sample_.time);
      if (gpu.worker_data_wait + gpu.worker_queue_wait == 0) continue;
      worker.add(Metric::ProcessOtherWait, gpu.worker_data_wait, sample_.time);
      worker.add(Metric::ProcessQueueWait, gpu.worker_queue_wait, sample_.time);
    }
  }

  void add_stacks(const SimulatedGpu& gpu, Observation& process) {
    constexpr int kPerSecond = 50;
    constexpr Duration kSpan = Duration{1s} / kPerSecond;
    Stacks stacks{gpu.python.access, "3.12"};
    for (int i = 0; i < kPerSecond; ++i) {
      const int count = (second_ - 1) * kPerSecond + i;
      // At no fixed place within its span, or it would always meet the same part of a short step.
      const Time time = kStart + kSpan * count + 1us * (1 + random_() % kSpan.count());
      const double into_step = std::fmod(to_seconds(time - kStart), gpu.step);
      add_simulated_stacks(gpu.python, ratio(into_step, gpu.busy * gpu.step).value_or(1), {time, kSpan}, stacks);
    }
    process.stacks = std::make_shared<const Stacks>(std::move(stacks));
  }

  void add_cgroup(const SimulatedGpu& gpu, const std::string& id) {
    Observation& cgroup =
        sample_.observe(share({.kind = EntityKind::Cgroup, .id = id, .host = kHost, .name = "/demo"}));
    count(cgroup, Metric::CgroupIoPressure, gpu.io_pressure);
    count(cgroup, Metric::CgroupMemoryPressure, gpu.memory_pressure);
    if (!gpu.quota_cores) return;
    cgroup.add(Metric::CgroupQuota, *gpu.quota_cores, sample_.time);
    count(cgroup, Metric::CgroupPeriods, 10);
    count(cgroup, Metric::CgroupThrottledPeriods, 10 * gpu.throttled);
  }

  std::string name_;
  Simulation simulation_;
  int second_ = 0;
  Sample sample_;
  std::map<std::pair<std::string, Metric>, double> totals_;
  std::set<int> stalled_;
  std::minstd_rand random_;  // NOLINT(cert-msc32-c,cert-msc51-cpp): a demo is the same each time
};

}  // namespace

std::unique_ptr<Source> simulate(std::string name, Simulation simulation) {
  return std::make_unique<SimulatedSource>(std::move(name), std::move(simulation));
}

}  // namespace gpuwhy::sources
