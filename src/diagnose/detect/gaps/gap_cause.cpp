#include "diagnose/detect/gaps/gap_cause.h"

#include "diagnose/thresholds.h"
#include "diagnose/window/process_kinds.h"
#include "diagnose/window/work_span.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kWorkerAsleep = 0.50;
constexpr double kCoresFull = 0.85;
constexpr double kIoPressure = 0.20;
constexpr double kMemoryPressure = 0.10;
constexpr double kThreadBusy = 0.85;
constexpr double kBeyondSpinning = 0.20;  // cores
constexpr double kManyThreads = 1.8;      // cores; CUDA's own threads and the pinning thread add some to one
constexpr double kMostWriting = 0.80;     // of the time; more is the job's output, not a burst

using enum HostSignal;

// The workers are confined to part of the machine, have filled that part, and the rest has room.
bool is_confined(const JobLoad& load) {
  const auto cores = load[WorkerCores];
  if (!cores || !(load[HostCores] > cores)) return false;
  const double used = load[JobCores] == cores ? load.cpu() : load.worker_cpu;
  const bool queueing = load.workers > *cores && at_least(ratio(load[WorkerRunQueue], load.workers), 0.25);
  return used >= kCoresFull * *cores || queueing;
}

// While the GPU works, the thread may spin or sleep. So it is busy if it fills a core; or if it has no workers, fills
// the gaps, and uses clearly more than spinning alone could.
bool keeps_its_thread_busy(const JobLoad& load, double utilization) {
  const double demand = load.main_cpu + load[MainRunQueue].value_or(0);
  return demand >= kThreadBusy ||
         (!load.has_workers() && demand >= kThreadBusy * (1 - utilization) && demand >= utilization + kBeyondSpinning);
}

bool waits_for_storage(const JobLoad& load) {
  const double blocked = load.has_workers() ? load.worker_blocked : load[MainBlocked].value_or(0);
  // Blocked on a checkpoint is not blocked on input.
  if (load[WriteRate] > larger(load[ReadRate], kStorageRate) && !load.has_workers()) return false;
  return blocked >= kWorkerBlocked ||
         (at_least(load[IoPressure], kIoPressure) && at_least(load[ReadRate], kStorageRate));
}

}  // namespace

JobLoad::JobLoad(const GpuWindow& episode) : signals(episode.host) {
  main_cpu = signals.mean(MainCpu).value_or(0);
  workers = signals.mean(Workers).value_or(0);
  workers_named = at_least(signals.mean(NamedWorkers), 0.5);
  worker_cpu = signals.mean(WorkerCpu).value_or(0);
  if (!has_workers()) return;
  worker_demand = (worker_cpu + signals.mean(WorkerRunQueue).value_or(0)) / workers;
  worker_blocked = signals.mean(WorkerBlocked).value_or(0) / workers;
}

std::optional<double> JobLoad::free_cores() const {
  const auto& load = *this;
  if (!load[HostCores] || !load[HostBusyCores]) return std::nullopt;
  double free = *load[HostCores] - *load[HostBusyCores];
  for (const HostSignal limit : {JobCores, QuotaCores}) {
    if (load[limit]) free = std::min(free, *load[limit] - cpu());
  }
  return std::max(free, 0.0);
}

bool stalls_come_with_writes(const GpuWindow& window) {
  const double writing = window.host.sum(Writing).value_or(0);
  const double stalled = window.host.sum(StalledWhileWriting).value_or(0);
  if (stalled <= 0 || writing <= 0 || writing > kMostWriting * window.seconds) return false;
  const double idle = window.seconds * (1 - window.mean(Metric::Utilization).value_or(1));
  return stalled / writing >= std::max(0.0, idle - stalled) / (window.seconds - writing) + (1 - threshold::kFullyBusy);
}

bool gaps_are_checkpoints(const GpuWindow& window) {
  const auto span = work_span(window);
  return span && stalls_come_with_writes(window) &&
         at_least(window.host.sum(StalledWhileWriting), span->idle_seconds() / 2);
}

// From the limits outside the job to the job's own code: under a quota the workers look busy too.
Cause gap_cause(const GpuWindow& episode) {
  const JobLoad load(episode);
  if (!load[MainCpu] || runs_a_model_server(episode)) return Cause::None;
  const bool workers_busy = load.worker_demand >= kWorkerBusy;
  const bool main_busy = keeps_its_thread_busy(load, episode.mean(Metric::Utilization).value_or(0));
  if (at_least(load[Throttled], kQuotaHit) && load.has_workers()) return Cause::CpuQuota;
  if (at_least(load[MemoryPressure], kMemoryPressure)) return Cause::HostMemory;
  if (!workers_busy && waits_for_storage(load)) return Cause::Storage;
  if (load.has_workers() && load.worker_demand >= kWorkerAsleep && is_confined(load)) return Cause::CpuAffinity;
  if (workers_busy) return Cause::LoaderCpu;
  if (main_busy) return load.main_cpu >= kManyThreads ? Cause::CpuOffload : Cause::SingleThread;
  // Sleeping children that nothing marks as loaders are as likely a server's, with no requests to serve.
  return load.workers_named ? Cause::LoaderLatency : Cause::None;
}

}  // namespace gpuwhy::diagnose
