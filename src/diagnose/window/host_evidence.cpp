#include "diagnose/window/host_evidence.h"

#include <set>
#include <tuple>

#include "diagnose/window/loader_evidence.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kCheckpointWriteRate = 10e6;

const EntityStats* find(const EntityStatsById& entities, std::string_view id) {
  const auto found = entities.find(id);
  return found != entities.end() && found->second.seen() ? &found->second : nullptr;
}

std::optional<double> plus(std::optional<double> a, std::optional<double> b) {
  return a || b ? std::optional(a.value_or(0) + b.value_or(0)) : std::nullopt;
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

void add_storage_rates(const SignalWriter& write, const EntityStats& main, std::span<const EntityIndex::Entry> tree) {
  std::optional<double> read;
  std::optional<double> written;
  for (const EntityIndex::Entry& entry : tree) {
    const EntityStats& process = *entry.stats;
    if (!process.metrics().has(Metric::ProcessCpu)) continue;
    const auto rate = [&](Metric metric) {
      return ratio(process.metrics().mean(metric), 1 / presence_of(process, main));
    };
    read = plus(read, rate(Metric::ProcessRead));
    if (!is_named_loader(*process.entity())) written = plus(written, rate(Metric::ProcessWritten));
  }
  write(HostSignal::ReadRate, read);
  write(HostSignal::WriteRate, written);
}

void add_process_tree(GpuWindow& gpu, const EntityStats& main, const EntityIndex& index) {
  const StatSet<Metric>& metrics = main.metrics();
  if (!metrics.has(Metric::ProcessCpu)) return;
  const SignalWriter write(gpu);
  write(HostSignal::MainCpu, metrics.mean(Metric::ProcessCpu));
  write(HostSignal::MainRunQueue, metrics.mean(Metric::ProcessRunQueue));
  write(HostSignal::MainBlocked, metrics.mean(Metric::ProcessBlocked));
  write(HostSignal::MainQueueWait, metrics.mean(Metric::ProcessQueueWait));
  write(HostSignal::MainOtherWait, metrics.mean(Metric::ProcessOtherWait));
  write(HostSignal::SharedMemoryUsed,
        ratio(metrics.max(Metric::ProcessSharedMemoryUsed), metrics.max(Metric::ProcessSharedMemorySize)));
  write(HostSignal::SharedMemorySize, metrics.max(Metric::ProcessSharedMemorySize));

  const auto tree = index.under(main.entity()->id);
  add_storage_rates(write, main, tree);
  const auto loaders = find_loaders(main, tree);
  add_loader_evidence(gpu, main, loaders);
  std::vector<int> cores;
  for (const EntityStats* loader : loaders) add_cores(cores, loader->entity()->cpus);
  if (!cores.empty()) write(HostSignal::WorkerCores, static_cast<double>(cores.size()));
  add_cores(cores, main.entity()->cpus);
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
  add_process_tree(gpu, *find(entities, main.id), index);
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
