#include "diagnose/account/owners.h"

#include "base/units.h"
#include "diagnose/thresholds.h"
#include "model/hardware/instance.h"

namespace gpuwhy::diagnose {

std::string process_and_owner(const Entity& process, size_t width) {
  const std::string label = process.belongs_to.label();
  return sprint("{}{}{}{}{}", process_label(process, width), process.user.empty() ? "" : " of ", process.user,
                label.empty() ? "" : " in ", label);
}

std::string owners_label(const std::vector<EntityPtr>& allocations) {
  constexpr size_t kMostNamed = 4;
  std::vector<std::string> labels;
  for (const EntityPtr& allocation : allocations) {
    if (labels.size() < kMostNamed)
      labels.push_back(allocation->belongs_to == Owner{} ? allocation->job.text() : allocation->belongs_to.label());
  }
  if (allocations.size() > kMostNamed) labels.push_back(sprint("{} more", allocations.size() - kMostNamed));
  return listed(labels);
}

bool is_same_pod(const Owner& one, const Owner& other) {
  return !one.pod.empty() && one.pod == other.pod && one.pod_namespace == other.pod_namespace;
}

std::optional<double> Occupancy::excess_bytes() const {
  // A driver that does not tell its reserved memory apart counts it as used: 430 to 770 MiB on large GPUs.
  constexpr double kMostReserved = 768 * kMiB;
  // Page tables and display buffers are charged to no process.
  constexpr double kOverheadShare = 0.02;
  if (!used_bytes) return std::nullopt;
  double excess = *used_bytes;
  for (const GpuProcess& gpu_process : processes) excess -= gpu_process.memory_bytes.value_or(0);
  const double explained = threshold::kHeldBytes + (reserved_is_apart ? 0 : kMostReserved) +
                           (processes.empty() ? 0 : threshold::kHeldBytes + kOverheadShare * *used_bytes);
  return excess >= explained ? std::optional(excess) : std::nullopt;
}

std::optional<double> Occupancy::unlisted_bytes() const {
  // A split GPU's processes are listed on its instances.
  const bool split = gpu.kind == EntityKind::Gpu && is_split(gpu);
  const bool all_measured =
      std::ranges::all_of(processes, [](const GpuProcess& one) { return one.memory_bytes.has_value(); });
  return process_count && !is_partial() && all_measured && !split ? excess_bytes() : std::nullopt;
}

std::optional<double> Occupancy::hidden_bytes() const {
  double hidden = unlisted_bytes().value_or(0);
  for (const GpuProcess& gpu_process : processes) {
    // One that is known only by holding the GPU open may be any of those that cannot be seen.
    if (gpu_process.process && !gpu_process.memory_bytes) return std::nullopt;
    if (!gpu_process.process) hidden += gpu_process.memory_bytes.value_or(0);
  }
  return hidden > 0 ? std::optional(hidden) : std::nullopt;
}

std::vector<EntityPtr> Occupancy::idle_allocations() const {
  const auto may_be_anyones = [](const GpuProcess& gpu_process) {
    if (!gpu_process.process) return true;
    const Owner& owner = gpu_process.process->belongs_to;
    return owner.pod.empty() &&
           !(gpu_process.client->graphics_only && owner == Owner{});  // but the host's display server
  };
  if (allocations.empty() || !process_count || is_partial() || excess_bytes() ||
      std::ranges::any_of(processes, may_be_anyones))
    return {};
  std::vector<EntityPtr> idle = allocations;
  std::erase_if(idle, [&](const EntityPtr& allocation) {
    const auto is_its_own = [&](const GpuProcess& gpu_process) {
      return is_same_pod(gpu_process.process->belongs_to, allocation->belongs_to);
    };
    // Of a part that could not be told from its siblings, nothing is known.
    return !allocation->detail("part").empty() || std::ranges::any_of(processes, is_its_own);
  });
  return idle;
}

Occupancy occupancy_of(const GpuWindow& window) {
  // The least, since a process's own figure can lag behind an allocation.
  return {*window.gpu,
          window.processes,
          window.allocations,
          window.metrics.max(Metric::ProcessCount),
          window.metrics.min(Metric::MemoryUsed),
          window.metrics.has(Metric::MemoryReserved)};
}

}  // namespace gpuwhy::diagnose
