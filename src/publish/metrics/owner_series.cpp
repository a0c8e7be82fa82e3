#include "publish/metrics/owner_series.h"

#include "diagnose/account/owner_tally.h"

namespace gpuwhy::publish {
namespace {

// Long enough for the slowest scrape to see the final count.
constexpr Duration kKeptFor = 5min;

Labels others() { return {{"owner", "others"}}; }

// A container counts only outside a pod or a Slurm job, which may have many.
Labels owner_labels(const EntityPtr& who) {
  if (!who) return others();
  const Owner& owner = who->belongs_to;
  const bool bare = owner.slurm_job.empty() && owner.pod.empty() && owner.pod_uid.empty();
  const Labels labels = with({}, {{"user", who->user},
                                  {"slurm_job", owner.slurm_job},
                                  {"namespace", owner.pod_namespace},
                                  {"pod", owner.pod.empty() ? owner.pod_uid : owner.pod},
                                  {"container_id", bare ? owner.container.substr(0, 12) : ""}});
  return labels.empty() ? others() : labels;
}

Labels joined(Labels first, const Labels& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

void OwnerSeries::add(const Window& window) {
  for (const GpuWindow& gpu : window.gpus) {
    Shares& shares = by_gpu_[gpu.gpu->id];
    const auto share_of = [&](const EntityPtr& who) -> Share& {
      const Labels labels = owner_labels(who);
      Share& share = shares[shares.size() < kMostOwners || shares.contains(labels) ? labels : others()];
      share.seen = gpu.end;
      return share;
    };
    diagnose::OwnerTally tally;
    tally.add(gpu);
    for (const auto& [key, part] : tally.parts()) {
      if (part.kind != diagnose::PartKind::Owner && part.kind != diagnose::PartKind::Others) continue;
      Share& share = share_of(part.who);
      share.seconds += part.seconds;
      if (gpu.metrics.has(Metric::Power)) share.joules = share.joules.value_or(0) + part.joules;
    }
    for (const GpuProcess& gpu_process : gpu.processes) share_of(gpu_process.process);
  }
  if (window.gpus.empty()) return;
  const Time now = window.gpus.front().end;
  for (auto& [id, shares] : by_gpu_)
    std::erase_if(shares, [&](const auto& entry) { return std::chrono::abs(now - entry.second.seen) > kKeptFor; });
  std::erase_if(by_gpu_, [](const auto& entry) { return entry.second.empty(); });
}

void OwnerSeries::add_to(FamilySet& families, const diagnose::GpuStatus& gpu) const {
  const auto shares = by_gpu_.find(gpu.gpu->id);
  if (shares == by_gpu_.end()) return;
  const Labels of_gpu = labels_of(*gpu.gpu);
  for (const auto& [owner, share] : shares->second) {
    const LabelSet labels = joined(of_gpu, owner);
    std::optional<double> bytes;
    std::optional<double> utilization;
    bool present = std::ranges::any_of(
        gpu.allocations, [&, &mine = owner](const EntityPtr& allocation) { return owner_labels(allocation) == mine; });
    for (const GpuProcess& gpu_process : gpu.processes) {
      const Labels its = owner_labels(gpu_process.process);
      const bool overflows = shares->second.size() >= kMostOwners && !shares->second.contains(its);
      if (owner != (overflows ? others() : its)) continue;
      present = true;
      if (gpu_process.memory_bytes) bytes = bytes.value_or(0) + *gpu_process.memory_bytes;
      if (gpu_process.utilization) utilization = utilization.value_or(0) + *gpu_process.utilization;
    }
    if (present) families.add("gpuwhy_owner_info", "1 while this owner uses or has been given the GPU.", labels, 1);
    families.add("gpuwhy_owner_gpu_seconds_total", "The owner's share of the GPU's time.", labels, share.seconds);
    families.add("gpuwhy_owner_energy_joules_total", "The owner's share of the GPU's energy.", labels, share.joules);
    families.add("gpuwhy_owner_memory_used_bytes", "GPU memory that the owner's processes hold.", labels, bytes);
    families.add("gpuwhy_owner_utilization_ratio", "Share of time in which its processes had a kernel running.", labels,
                 utilization);
  }
}

}  // namespace gpuwhy::publish
