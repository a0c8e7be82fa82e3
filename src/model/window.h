#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "model/coverage.h"
#include "model/jobs/rank_window.h"
#include "model/profile/profile.h"
#include "model/sample.h"
#include "model/stats.h"

namespace gpuwhy::inline model {

enum class State : uint8_t {
  Idle,
  Held,
  Waiting,
  Spinning,
  LaunchBound,
  TransferBound,
  MemoryBound,
  ComputeBound,
  CodecBound,
  Busy,
  Unknown,
  Count
};

std::string_view name_of(State state);

// What the host says about the job on one GPU. CPU figures are in cores.
enum class HostSignal : uint8_t {
  MainCpu,              // the process that uses the GPU
  MainRunQueue,         // share of time it waited for a core
  MainBlocked,          // share of time it waited for storage
  MainQueueWait,        // share of time it waited on a multiprocessing queue
  MainOtherWait,        // share of time it waited for a timer, a socket, a pipe or a child
  Workers,              // its child processes that look like data loaders
  NamedWorkers,         // those of them that PyTorch has named as loaders
  WorkersAtOnce,        // the most at one tick; absent while there are none
  WorkerStarts,         // a second
  WithoutWorkers,       // share of time in which there was none
  WorkerCpu,            // summed over them
  WorkerRunQueue,       // summed
  WorkerBlocked,        // summed
  WorkerQueueWait,      // summed: waiting to be asked for a batch
  WorkerDataWait,       // summed: asleep in the data set's code
  WorkerCores,          // size of the union of their affinity masks
  JobCores,             // the same with the main process's
  ReadRate,             // bytes a second from storage, whole process tree
  WriteRate,            // without the named loaders', which is a cache and no checkpoint
  JobWriteRate,         // of all the job's ranks on this machine
  Writing,              // 1 while that is a burst, as of a checkpoint
  StalledWhileWriting,  // share of time in which, meanwhile, this GPU was idle or spun
  SharedMemoryUsed,     // share of the job's /dev/shm
  SharedMemorySize,
  QuotaCores,
  Throttled,  // share of quota periods in which the quota ran out
  IoPressure,
  MemoryPressure,
  HostCores,
  HostBusyCores,
  HostIowait,           // cores
  HostMemoryAvailable,  // share of the total
  NetworkRate,          // bytes a second, whole machine, InfiniBand included
  Count
};

// The pattern of work and pauses, at the resolution of the utilization readings. Mergeable in time order.
struct WorkPattern {
  double seconds = 0;
  double lead = 0;     // pause before the first work; all of `seconds` if there was none
  double tail = 0;     // pause after the last work
  double partial = 0;  // seconds of readings that were neither a pause nor fully busy
  int gaps = 0;        // pauses with work on both sides
  double gap_seconds = 0;
  double longest_gap = 0;
  bool worked = false;

  // Spells of work with no pause in them. Summaries do not keep these, and have 0.
  double first_spell = 0;
  double last_spell = 0;
  double longest_spell = 0;

  // The time before the first reading that is more than faint, and after the last. Summaries do not keep these either.
  struct Edge {
    double seconds = 0;
    double work_seconds = 0;
  };
  Edge faint_lead;
  Edge faint_tail;
  bool worked_clearly = false;

  static WorkPattern pause(double seconds) { return {.seconds = seconds, .lead = seconds, .faint_lead = {seconds}}; }
  static WorkPattern faint_work(double seconds) {
    WorkPattern pattern = work(seconds, false);
    pattern.faint_lead = {seconds, seconds};
    pattern.worked_clearly = false;
    return pattern;
  }
  static WorkPattern work(double seconds, bool full) {
    return {.seconds = seconds,
            .partial = full ? 0 : seconds,
            .worked = true,
            .first_spell = seconds,
            .last_spell = seconds,
            .longest_spell = seconds,
            .worked_clearly = true};
  }

  void merge(const WorkPattern& later);
};

// A process on a GPU.
struct GpuProcess {
  EntityPtr client;
  EntityPtr process;  // null if it cannot be seen from here
  std::optional<double> memory_bytes;
  std::optional<double> utilization;

  const Entity& described() const { return process ? *process : *client; }
};

using StateSeconds = std::array<double, static_cast<size_t>(State::Count)>;

// One GPU over a stretch of time. The engine's windows last a few seconds; merged, they describe episodes and runs.
struct GpuWindow {
  EntityPtr gpu;  // null while empty
  Time start;
  Time end;
  double seconds = 0;  // covered by samples, which is less than end - start across a gap
  uint64_t ticks = 0;
  Health health = Health::Ok;   // the worst
  bool summarized = false;      // it comes from long history, and may span several states
  bool averaged = false;        // as in Coverage
  bool scraped = false;         // as in Coverage
  bool may_be_waiting = false;  // pinned, at a power that has fallen to what a spin could draw; merging drops it
  StatSet<Metric> metrics;
  StatSet<HostSignal> host;
  Profile profile;  // of its main process
  KernelProfile kernels;
  WorkPattern work_pattern;
  std::optional<Time> last_work;  // the end of the latest window with work, up to this one
  StateSeconds states{};
  State likely_state = State::Unknown;  // only where state() looks first
  std::vector<GpuProcess> processes;    // the latest known, the main one first
  std::vector<EntityPtr> allocations;   // the latest known

  bool empty() const { return gpu == nullptr; }
  void merge(const GpuWindow& later);

  // Empties it, and keeps its memory.
  void clear();

  // The state with the most time.
  State state() const {
    return seconds > 0 && states[static_cast<size_t>(likely_state)] >= seconds ? likely_state : longest_state();
  }
  State longest_state() const;
  void set_state(State state);  // for all of its time
  double share(State state) const;
  std::optional<double> mean(Metric metric) const { return metrics.mean(metric); }

  // Empty if the processes cannot be seen.
  const JobKey& job() const;

  // It follows from the readings, so it stays true when windows are merged.
  Coverage coverage() const;
};

// Inline, so that a caller pays only for the part that it asks about.
inline Coverage GpuWindow::coverage() const {
  const auto when = [](bool present, Evidence evidence) { return present ? evidence : Evidence::None; };
  const Stat* utilization = metrics.find(Metric::Utilization);
  return {
      .evidence = when(utilization != nullptr, Evidence::Utilization) |
                  when(metrics.has(Metric::MemoryUsed), Evidence::Memory) |
                  when(metrics.has(Metric::Power), Evidence::Power) |
                  when(metrics.has(Metric::SmClock), Evidence::Clocks) |
                  when(metrics.has(Metric::TensorActive) && metrics.has(Metric::DramActive), Evidence::Counters) |
                  when(metrics.has(Metric::ProcessCount) || !processes.empty(), Evidence::Processes) |
                  when(host.has(HostSignal::MainCpu), Evidence::Host) |
                  when(host.has(HostSignal::HostCores), Evidence::Machine) |
                  when(metrics.has(Metric::ThrottleThermal), Evidence::Throttling) |
                  when(metrics.has(Metric::Temperature), Evidence::Temperature) |
                  when(metrics.has(Metric::PcieWidth) || metrics.has(Metric::NvlinkLinksActive), Evidence::Links) |
                  when(metrics.has(Metric::PcieRx) || metrics.has(Metric::NvlinkRx), Evidence::Traffic) |
                  when(!kernels.empty() && kernels.totals().time.seconds() > 0, Evidence::Trace),
      .resolution = utilization != nullptr ? utilization->seconds / static_cast<double>(utilization->count) : seconds,
      .averaged = averaged,
      .scraped = scraped};
}

// All the GPUs over the same few seconds.
struct Window {
  std::vector<GpuWindow> gpus;     // and MIG instances
  std::vector<GpuWindow> sensors;  // whose `gpu` is the sensor itself
  // Likewise. Each also has the load, the states and the first one's host figures of the GPUs that it runs on.
  std::vector<GpuWindow> servers;
  std::vector<RankWindow> ranks;  // sorted by job; only of the jobs in which some stack was read
  bool job_reported_progress = false;

  // Of the GPUs' mean clocks and temperatures. Where they are all close, no detector need compare each with each.
  StatSet<Metric> across_gpus;

  std::vector<size_t> by_host;  // the positions in `gpus`, sorted by host

  // Call it once `gpus` is complete.
  void index_by_host();
  std::span<const size_t> positions_on(const std::string& host) const;
};

}  // namespace gpuwhy::inline model
