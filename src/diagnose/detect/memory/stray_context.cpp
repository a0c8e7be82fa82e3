#include <map>

#include "diagnose/detect/detector.h"
#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kSmallestContext = 100 * kMiB;
constexpr double kStrayShare = 0.30;  // of what the process holds where it works; more is a part of its model
constexpr double kTight = 0.05;       // of the memory free

bool is_known(const GpuProcess& process) {
  return process.process && process.memory_bytes && !process.client->graphics_only;
}

bool are_ranks(const Entity& one, const Entity& other) {
  // A log knows only their programs.
  return one.job == other.job || (!one.started && one.name == other.name);
}

void report_stray_contexts(const Run& run, Findings& findings) {
  std::map<std::string_view, double> held_at_work;  // by each GPU's main process
  for (const GpuRun& gpu : run.gpus) {
    if (gpu.active.processes.empty() || !is_known(gpu.active.processes.front())) continue;
    const GpuProcess& main = gpu.active.processes.front();
    double& bytes = held_at_work[main.process->id];
    bytes = std::max(bytes, main.memory_bytes.value_or(0));
  }
  for (const GpuRun& gpu : run.gpus) {
    const std::vector<GpuProcess>& processes = gpu.active.processes;
    if (processes.size() < 2 || !is_known(processes.front())) continue;
    std::vector<double> pids;
    double stray = 0;
    for (const GpuProcess& process : std::span(processes).subspan(1)) {
      if (!is_known(process) || !held_at_work.contains(process.process->id)) continue;
      const double bytes = process.memory_bytes.value_or(0);
      if (bytes < kSmallestContext || bytes > kStrayShare * held_at_work.at(process.process->id) ||
          !are_ranks(*process.process, *processes.front().process))
        continue;
      pids.push_back(process.process->pid.value_or(0));
      stray += bytes;
    }
    if (pids.empty()) continue;
    std::ranges::sort(pids);
    const auto free = free_memory(gpu.active);
    const bool is_tight = below(ratio(free, gpu.active.metrics.max(Metric::MemoryTotal)), kTight);
    Finding finding = finding_about(gpu.active, FindingId::StrayContext, is_tight ? Severity::Warning : Severity::Info,
                                    Confidence::High);
    finding.facts = {{Fact::StrayPids, pids}, {Fact::Held, stray}, {Fact::MemoryFree, free}};
    findings.push_back(std::move(finding));
  }
}

}  // namespace

template <>
Detectors detectors_of<FindingId::StrayContext>() {
  return {.of_the_run = {report_stray_contexts}};
}

}  // namespace gpuwhy::diagnose
