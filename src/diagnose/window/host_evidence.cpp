#include "diagnose/window/host_evidence.h"

#include <set>
#include <tuple>

#include "base/text.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kChildIsWorker = 0.20;  // cores: an unnamed child that uses this much is doing the job's work
constexpr double kCheckpointWriteRate = 10e6;

const EntityStats* find(const EntityStatsById& entities, std::string_view id) {
  const auto found = entities.find(id);
  return found != entities.end() && found->second.seen() ? &found->second : nullptr;
}

std::optional<double> plus(std::optional<double> a, std::optional<double> b) {
  return a || b ? std::optional(a.value_or(0) + b.value_or(0)) : std::nullopt;
}

bool is_named_loader(const Entity& process) { return process.name.starts_with("pt_data_worker"); }

// Children that training jobs commonly have, and that load no data however busy they are.
bool is_helper(const Entity& process) {
  return contains_any(process.command,
                      {"resource_tracker", "semaphore_tracker", "compile_worker", "torch_shm_manager"}) ||
         process.name.starts_with("wandb") ||
         is_one_of(process.name,
                   {"tensorboard", "nvidia-smi", "gpuwhy", "nvcc", "cicc", "ptxas", "cc1", "cc1plus", "ninja", "ld"});
}

// PyTorch names its loaders since 2.4. Otherwise a loader is a copy of its parent, or any child that works hard.
bool looks_like_loader(const EntityStats& child, const Entity& owner) {
  const Entity& process = *child.entity();
  if (is_helper(process)) return false;
  const auto demand = plus(child.metrics().mean(Metric::ProcessCpu), child.metrics().mean(Metric::ProcessRunQueue));
  return process.command == owner.command || contains(process.command, "multiprocessing") ||
         at_least(plus(demand, child.metrics().mean(Metric::ProcessBlocked)), kChildIsWorker);
}

// `cores` stays sorted and has no repeats. The processes of a job mostly have the same list.
void add_cores(std::vector<int>& cores, const std::vector<int>& more) {
  if (cores == more) return;
  cores.insert(cores.end(), more.begin(), more.end());
  if (!std::ranges::is_sorted(cores)) std::ranges::sort(cores);
  cores.erase(std::ranges::unique(cores).begin(), cores.end());
}

class SignalWriter {
 public:
  explicit SignalWriter(GpuWindow& gpu) : gpu_(gpu) {}

  void operator()(HostSignal signal, std::optional<double> value) const {
    if (value) gpu_.host.add(signal, *value, gpu_.seconds);
  }

 private:
  GpuWindow& gpu_;
};

void add_process_tree(const SignalWriter& write, const EntityStats& main, const EntityIndex& index) {
  const Stat* main_cpu = main.metrics().find(Metric::ProcessCpu);
  if (main_cpu == nullptr) return;
  const Entity& owner = *main.entity();
  const auto tree = index.under(owner.id);
  const bool named = std::ranges::any_of(tree, [](const EntityIndex::Entry& entry) {
    return entry.stats->metrics().has(Metric::ProcessCpu) && is_named_loader(*entry.stats->entity());
  });

  double workers = 0;
  std::array<std::optional<double>, 5> sums;
  auto& [cpu, run_queue, blocked, read, written] = sums;
  std::vector<int> cores;
  for (const EntityIndex::Entry& entry : tree) {
    const EntityStats* process = entry.stats;
    if (!process->metrics().has(Metric::ProcessCpu)) continue;
    // A worker that lived for half of the window counts as half.
    const double presence = std::min(1.0, process->metrics().find(Metric::ProcessCpu)->seconds / main_cpu->seconds);
    const auto add = [&](std::optional<double>& sum, Metric metric) {
      sum = plus(sum, ratio(process->metrics().mean(metric), 1 / presence));
    };
    add(read, Metric::ProcessRead);
    add(written, Metric::ProcessWritten);
    if (process == &main || !(named ? is_named_loader(*process->entity()) : looks_like_loader(*process, owner)))
      continue;
    workers += presence;
    add(cpu, Metric::ProcessCpu);
    add(run_queue, Metric::ProcessRunQueue);
    add(blocked, Metric::ProcessBlocked);
    add_cores(cores, process->entity()->cpus);
  }
  write(HostSignal::MainCpu, main_cpu->mean());
  write(HostSignal::MainRunQueue, main.metrics().mean(Metric::ProcessRunQueue));
  write(HostSignal::MainBlocked, main.metrics().mean(Metric::ProcessBlocked));
  write(HostSignal::SharedMemoryUsed, ratio(main.metrics().max(Metric::ProcessSharedMemoryUsed),
                                            main.metrics().max(Metric::ProcessSharedMemorySize)));
  write(HostSignal::SharedMemorySize, main.metrics().max(Metric::ProcessSharedMemorySize));
  write(HostSignal::Workers, workers);
  write(HostSignal::NamedWorkers, named ? workers : 0);
  // With no workers, their sums are truly zero.
  const std::optional<double> none = workers == 0 ? std::optional(0.0) : std::nullopt;
  write(HostSignal::WorkerCpu, plus(cpu, none));
  write(HostSignal::WorkerRunQueue, plus(run_queue, none));
  write(HostSignal::WorkerBlocked, plus(blocked, none));
  write(HostSignal::ReadRate, read);
  write(HostSignal::WriteRate, written);
  if (!cores.empty()) write(HostSignal::WorkerCores, static_cast<double>(cores.size()));
  add_cores(cores, owner.cpus);
  if (!cores.empty()) write(HostSignal::JobCores, static_cast<double>(cores.size()));
}

void add_cgroup(const SignalWriter& write, const StatSet<Metric>& cgroup) {
  write(HostSignal::QuotaCores, cgroup.mean(Metric::CgroupQuota));
  write(HostSignal::Throttled, ratio(cgroup.sum(Metric::CgroupThrottledPeriods), cgroup.sum(Metric::CgroupPeriods)));
  write(HostSignal::IoPressure, cgroup.mean(Metric::CgroupIoPressure));
  write(HostSignal::MemoryPressure, cgroup.mean(Metric::CgroupMemoryPressure));
}

void add_machine(const SignalWriter& write, const StatSet<Metric>& host) {
  write(HostSignal::HostCores, host.mean(Metric::HostCpus));
  write(HostSignal::HostBusyCores, host.mean(Metric::HostCpuBusy));
  write(HostSignal::HostIowait, host.mean(Metric::HostIowait));
  write(HostSignal::HostMemoryAvailable,
        ratio(host.mean(Metric::HostMemoryAvailable), host.mean(Metric::HostMemoryTotal)));
  write(HostSignal::NetworkRate, plus(plus(host.mean(Metric::HostNetworkReceived), host.mean(Metric::HostNetworkSent)),
                                      host.mean(Metric::HostInfiniband)));
}

}  // namespace

void sort_processes(std::vector<GpuProcess>& processes) {
  std::ranges::sort(processes, {}, [](const GpuProcess& gpu_process) {
    return std::tuple(gpu_process.client->graphics_only, !gpu_process.process, -gpu_process.utilization.value_or(0),
                      -gpu_process.memory_bytes.value_or(0), gpu_process.client->pid);
  });
}

void add_host_evidence(GpuWindow& gpu, const EntityStatsById& entities, const EntityIndex& index) {
  const SignalWriter write(gpu);
  for (const EntityIndex::Entry& host : index.under(gpu.gpu->host)) {
    if (host.stats->entity()->kind == EntityKind::Host) add_machine(write, host.stats->metrics());
  }
  for (const EntityIndex::Entry& entry : index.under(gpu.gpu->id)) {
    const EntityStats& stats = *entry.stats;
    const Entity& entity = *stats.entity();
    if (entity.kind == EntityKind::Allocation) gpu.allocations.push_back(stats.entity());
    if (entity.kind != EntityKind::Client) continue;
    const EntityStats* process = find(entities, entity.process);
    gpu.processes.push_back({stats.entity(), process != nullptr ? process->entity() : nullptr,
                             stats.metrics().last(Metric::ClientMemory),
                             stats.metrics().mean(Metric::ClientUtilization)});
  }
  sort_processes(gpu.processes);
  if (gpu.processes.empty() || !gpu.processes.front().process) return;
  const Entity& main = *gpu.processes.front().process;
  add_process_tree(write, *find(entities, main.id), index);
  if (const EntityStats* cgroup = find(entities, main.cgroup)) add_cgroup(write, cgroup->metrics());
}

void add_job_writes(Window& window) {
  std::map<JobKey, double> by_job;
  std::set<std::pair<JobKey, std::string_view>> counted;  // one process may drive several GPUs
  for (const GpuWindow& gpu : window.gpus) {
    const auto rate = gpu.host.mean(HostSignal::WriteRate);
    if (rate && counted.emplace(gpu.job(), gpu.processes.front().process->id).second) by_job[gpu.job()] += *rate;
  }
  for (GpuWindow& gpu : window.gpus) {
    if (!gpu.host.has(HostSignal::WriteRate)) continue;
    const double rate = by_job[gpu.job()];
    const bool writing = rate >= kCheckpointWriteRate;
    const SignalWriter write(gpu);
    write(HostSignal::JobWriteRate, rate);
    write(HostSignal::Writing, writing ? 1 : 0);
    write(HostSignal::StalledWhileWriting, !writing ? 0
                                           : gpu.state() == State::Spinning
                                               ? 1
                                               : 1 - gpu.mean(Metric::Utilization).value_or(1));
  }
}

}  // namespace gpuwhy::diagnose
