#include "machine/pick/fitness.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "diagnose/thresholds.h"
#include "model/faults/complaint.h"
#include "model/gpu_models.h"
#include "model/hardware/instance.h"
#include "model/hardware/nvlink_health.h"

namespace gpuwhy::machine {
namespace {

// A desktop stays under both. A game or a renderer does not.
constexpr double kDesktopUtilization = 0.30;
constexpr double kDesktopMemoryShare = 0.25;
constexpr double kLessThanAnyJob = 32 * kMiB;
constexpr size_t kMostNamed = 2;

std::string lasting_obstacle(const diagnose::GpuStatus& gpu, const Needs& needs) {
  if (const auto complaint = complaint_of(*gpu.gpu); complaint && !complaint->may_be_starting)
    return sprint("unhealthy: {}", complaint->what);
  if (gpu.health == Health::Lost) return "lost: it does not answer on the bus";
  if (is_split(*gpu.gpu)) return "split by MIG";
  if (gpu.gpu->detail("device_access") == "denied")
    return sprint("this user or job may not open {}", gpu.gpu->detail("device_node"));
  if (gpu.gpu->detail("rocm_index") == "none") return "ROCm does not list it";
  if (contains(gpu.gpu->detail("rocm_index"), ",")) return "split into partitions";
  if (gpu.gpu->detail("compute_mode") == "Prohibited") return "its compute mode is Prohibited";
  if (gpu.value(Metric::RemapFailed) > 0.0) return "unhealthy: a faulty memory row could not be replaced";
  if (const auto errors = gpu.value(Metric::EccUncorrected); errors > 0.0)
    return sprint("unhealthy: {} since the driver was loaded", counted(*errors, "uncorrected memory error"));
  if (gpu.value(Metric::RemapPending) > 0.0) return "unhealthy: a faulty memory row waits for a reset to be replaced";
  if (const auto total = gpu.value(Metric::MemoryTotal); total && total < needs.free_bytes && !is_integrated(*gpu.gpu))
    return sprint("only {} of memory in total", human_bytes(*total));
  return "";
}

std::string_view why_missing(const diagnose::GpuStatus& gpu, Metric metric) {
  const auto found = gpu.missing.find(metric);
  return found == gpu.missing.end() ? "not read" : name_of(found->second);
}

std::string passing_obstacle(const diagnose::GpuStatus& gpu) {
  if (const auto complaint = complaint_of(*gpu.gpu)) return sprint("not ready: {}", complaint->what);
  if (gpu.health == Health::Unresponsive) return "its driver does not answer";
  if (gpu.value(Metric::ThrottleHardwareThermal) > 0.0) return "unhealthy: so hot that the hardware has cut its clocks";
  if (gpu.value(Metric::ThrottlePowerBrake) > 0.0) return "unhealthy: the power brake has cut its clocks";
  if (gpu.health == Health::Asleep) return "";  // which it could not be with a job on it
  // An Intel GPU tells its memory only to the privileged. If it never woke, nothing works on it.
  const bool hardly_wakes = below(gpu.value(Metric::Awake), diagnose::threshold::kActivity);
  if (!gpu.value(Metric::MemoryUsed) && !is_integrated(*gpu.gpu) && !hardly_wakes)
    return sprint("not known to be free: no reading of its memory ({})", why_missing(gpu, Metric::MemoryUsed));
  if (!gpu.value(Metric::Utilization))
    return sprint("not known to be free: no reading of its utilization ({})", why_missing(gpu, Metric::Utilization));
  return "";
}

std::string users_phrase(const std::vector<GpuProcess>& processes) {
  std::vector<std::string> names;
  for (const GpuProcess& gpu_process : processes) {
    if (names.size() == kMostNamed) break;
    const Entity& process = gpu_process.described();
    names.push_back(sprint("{}{}{}", process_label(process), process.user.empty() ? "" : " of ", process.user));
    if (gpu_process.memory_bytes) names.back() += sprint(" with {}", human_bytes(*gpu_process.memory_bytes));
  }
  if (processes.size() > kMostNamed) names.push_back(sprint("{} more", processes.size() - kMostNamed));
  return "in use by " + listed(names);
}

std::optional<double> memory_share(const diagnose::GpuStatus& gpu) {
  return ratio(gpu.value(Metric::MemoryUsed), gpu.value(Metric::MemoryTotal));
}

// A job counts even while it does nothing: it may be between steps, or loading its data.
std::string compute_use(const diagnose::GpuStatus& gpu) {
  std::vector<GpuProcess> jobs = gpu.processes;
  std::erase_if(jobs, [](const GpuProcess& gpu_process) { return gpu_process.client->graphics_only; });
  if (!jobs.empty()) return users_phrase(jobs);
  if (!gpu.allocations.empty()) return sprint("allocated to {}", diagnose::owners_label(gpu.allocations));
  // The desktop's memory counts there too, and an unprivileged user cannot see all of its processes.
  if (!is_nvidia(*gpu.gpu) && gpu.gpu->detail("display_active") == "Enabled" &&
      (is_integrated(*gpu.gpu) || below(memory_share(gpu), kDesktopMemoryShare)))
    return "";
  const auto unlisted = diagnose::unlisted_memory(gpu);
  return unlisted ? sprint("{} is held by processes that are not visible from here", human_bytes(*unlisted)) : "";
}

// Without persistence mode our own look starts the GPU, and it reads busy while it scrubs its ECC memory.
bool is_only_starting_up(const diagnose::GpuStatus& gpu) {
  return gpu.gpu->detail("persistence_mode") == "Disabled" && gpu.gpu->detail("ecc.mode.current") == "Enabled" &&
         gpu.value(Metric::ProcessCount) == 0.0 && below(gpu.value(Metric::MemoryUsed), kLessThanAnyJob);
}

std::string other_use(const diagnose::GpuStatus& gpu) {
  const auto utilization = gpu.value(Metric::Utilization);
  if (gpu.processes.empty()) {
    if (!at_least(utilization, diagnose::threshold::kActivity) || is_only_starting_up(gpu)) return "";
    return sprint("{} busy over the last {}", percent(*utilization), human_duration(to_seconds(diagnose::kStatusSpan)));
  }
  const bool heavy = at_least(utilization, kDesktopUtilization) ||
                     (at_least(memory_share(gpu), kDesktopMemoryShare) && !is_integrated(*gpu.gpu));
  return heavy ? users_phrase(gpu.processes) : "";
}

std::string memory_shortage(const diagnose::GpuStatus& gpu, const Needs& needs) {
  const auto free = diagnose::free_memory(gpu);
  if (!needs.free_bytes || free >= needs.free_bytes) return "";
  return free ? sprint("only {} free", human_bytes(*free)) : "its free memory is not known";
}

}  // namespace

std::string nvlinks_down(const diagnose::GpuStatus& gpu, std::span<const diagnose::GpuStatus> all) {
  const auto count_of = [](const diagnose::GpuStatus& one) {
    return NvlinkCount{one.gpu.get(), one.value(Metric::NvlinkLinks), one.value(Metric::NvlinkLinksActive)};
  };
  std::vector<NvlinkCount> counts;
  std::ranges::transform(all, std::back_inserter(counts), count_of);
  const NvlinkCount own = count_of(gpu);
  const auto links = links_if_some_are_down(own, counts);
  return links ? sprint("only {:.0f} of its {:.0f} NVLinks are up", own.up.value_or(0), *links) : "";
}

Fitness judge_fitness(const diagnose::GpuStatus& gpu, const Needs& needs, std::span<const diagnose::GpuStatus> all) {
  if (auto obstacle = lasting_obstacle(gpu, needs); !obstacle.empty()) return {std::move(obstacle), true};
  if (auto obstacle = passing_obstacle(gpu); !obstacle.empty()) return {std::move(obstacle)};
  if (const std::string down = nvlinks_down(gpu, all); !down.empty()) return {"unhealthy: " + down, true};
  const std::string computing = compute_use(gpu);
  const std::string use = computing.empty() ? other_use(gpu) : computing;
  const bool drives_display = gpu.gpu->detail("display_active") == "Enabled" || (use.empty() && !gpu.processes.empty());
  Fitness fitness{.refusal = memory_shortage(gpu, needs), .occupied = !use.empty(), .second_choice = drives_display};
  if (!computing.empty() && gpu.gpu->detail("compute_mode").starts_with("Exclusive")) {
    fitness.refusal = use + ", and its compute mode allows one process";
  } else if (fitness.occupied && !needs.may_share) {
    fitness.refusal = use;
  }
  return fitness;
}

}  // namespace gpuwhy::machine
