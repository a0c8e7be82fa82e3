#include "diagnose/window/loader_evidence.h"

#include "base/text.h"

namespace gpuwhy::diagnose {
namespace {

using Loaders = std::vector<const EntityStats*>;

constexpr double kChildIsWorker = 0.20;  // cores: an unnamed child that uses this much is doing the job's work
constexpr Duration kFoundWithin = 6s;    // of its start; the collector looks for children at least every 5 s

// Children that training jobs commonly have, and that load no data however busy they are.
bool is_helper(const Entity& process) {
  return contains_any(process.command,
                      {"resource_tracker", "semaphore_tracker", "compile_worker", "torch_shm_manager"}) ||
         process.name.starts_with("wandb") ||
         is_one_of(process.name,
                   {"tensorboard", "nvidia-smi", "gpuwhy", "nvcc", "cicc", "ptxas", "cc1", "cc1plus", "ninja", "ld"});
}

// A copy of its parent, or any child that works hard.
bool looks_like_loader(const EntityStats& child, const Entity& owner) {
  const Entity& process = *child.entity();
  if (is_helper(process)) return false;
  double demand = 0;
  for (const Metric metric : {Metric::ProcessCpu, Metric::ProcessRunQueue, Metric::ProcessBlocked})
    demand += child.metrics().mean(metric).value_or(0);
  return process.command == owner.command || contains(process.command, "multiprocessing") || demand >= kChildIsWorker;
}

// The most that were there at one tick. Those of two epochs share a window, but no tick.
double most_at_once(const Loaders& loaders) {
  ptrdiff_t most = 0;
  std::optional<Time> counted;
  for (const EntityStats* loader : loaders) {
    if (std::exchange(counted, loader->end()) == loader->end()) continue;
    most = std::max(most, std::ranges::count_if(loaders, [&](const EntityStats* other) {
                      return other->end() == loader->end() ||
                             (other->first_seen() <= loader->end() && loader->end() < other->end());
                    }));
  }
  return static_cast<double>(most);
}

// The time of the ticks at which there was one.
double seconds_with_any(Loaders loaders) {
  std::ranges::sort(loaders, {}, &EntityStats::start);
  double seconds = 0;
  Time covered = Time::min();
  for (const EntityStats* loader : loaders) {
    if (loader->end() <= covered) continue;
    seconds += to_seconds(loader->end() - std::max(loader->start(), covered));
    covered = loader->end();
  }
  return seconds;
}

void add_lifetimes(GpuWindow& gpu, const EntityStats& main, const Loaders& loaders) {
  const double seconds = to_seconds(main.end() - main.start());
  if (seconds <= 0) return;
  const auto starts = std::ranges::count_if(loaders, [&](const EntityStats* loader) {
    return loader->first_seen() > std::max(main.first_seen(), main.start()) &&
           loader->entity()->started > loader->first_seen() - kFoundWithin;
  });
  gpu.host.add(HostSignal::WorkerStarts, static_cast<double>(starts) / seconds, gpu.seconds);
  gpu.host.add(HostSignal::WithoutWorkers, std::max(0.0, 1 - seconds_with_any(loaders) / seconds), gpu.seconds);
}

}  // namespace

double presence_of(const EntityStats& process, const EntityStats& main) {
  return std::min(
      1.0, process.metrics().find(Metric::ProcessCpu)->seconds / main.metrics().find(Metric::ProcessCpu)->seconds);
}

// PyTorch names its loaders since 2.4, but only once they have imported it. So the others count while none has a name.
Loaders find_loaders(const EntityStats& main, std::span<const EntityIndex::Entry> tree) {
  const bool named = std::ranges::any_of(tree, [&](const EntityIndex::Entry& entry) {
    return entry.stats->end() == main.end() && is_named_loader(*entry.stats->entity());
  });
  Loaders loaders;
  for (const EntityIndex::Entry& entry : tree) {
    const EntityStats& child = *entry.stats;
    if (&child == &main || !child.metrics().has(Metric::ProcessCpu)) continue;
    if (is_named_loader(*child.entity()) || (!named && looks_like_loader(child, *main.entity())))
      loaders.push_back(&child);
  }
  return loaders;
}

void add_loader_evidence(GpuWindow& gpu, const EntityStats& main, const Loaders& loaders) {
  double workers = 0;
  double named = 0;
  for (const EntityStats* loader : loaders) {
    workers += presence_of(*loader, main);
    if (is_named_loader(*loader->entity())) named += presence_of(*loader, main);
  }
  gpu.host.add(HostSignal::Workers, workers, gpu.seconds);
  gpu.host.add(HostSignal::NamedWorkers, named, gpu.seconds);
  if (!loaders.empty()) gpu.host.add(HostSignal::WorkersAtOnce, most_at_once(loaders), gpu.seconds);
  add_lifetimes(gpu, main, loaders);

  const auto add_sum = [&](HostSignal signal, std::initializer_list<Metric> metrics) {
    // With no workers, their sums are truly zero.
    std::optional<double> sum = loaders.empty() ? std::optional(0.0) : std::nullopt;
    for (const EntityStats* loader : loaders) {
      for (const Metric metric : metrics) {
        if (const auto mean = loader->metrics().mean(metric))
          sum = sum.value_or(0) + *mean * presence_of(*loader, main);
      }
    }
    if (sum) gpu.host.add(signal, *sum, gpu.seconds);
  };
  add_sum(HostSignal::WorkerCpu, {Metric::ProcessCpu});
  add_sum(HostSignal::WorkerRunQueue, {Metric::ProcessRunQueue});
  add_sum(HostSignal::WorkerBlocked, {Metric::ProcessBlocked});
  add_sum(HostSignal::WorkerQueueWait, {Metric::ProcessQueueWait});
  // A worker waits on a lock when threads of its own fetch the data.
  add_sum(HostSignal::WorkerDataWait, {Metric::ProcessOtherWait, Metric::ProcessLockWait});
}

}  // namespace gpuwhy::diagnose
