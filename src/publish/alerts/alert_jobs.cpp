#include "publish/alerts/alert_jobs.h"

#include <algorithm>

#include "base/safe_text.h"
#include "base/text.h"

namespace gpuwhy::publish {
namespace {

// Each waiting message holds a copy, and a chat shows only the start of a long one.
constexpr size_t kMostJobsNamed = 8;
constexpr size_t kLongestCommand = 200;

bool is_same_job(const Entity& one, const Entity& other) {
  return one.job == other.job && one.user == other.user && one.belongs_to.label() == other.belongs_to.label();
}

AlertJob alert_job_of(const Entity& entity) {
  const bool has_only_a_name = entity.command.empty() && entity.kind != EntityKind::Allocation;
  return {.user = printable(entity.user),
          .owner = printable(entity.belongs_to.label()),
          .pid = entity.pid,
          .command = shortened(printable(has_only_a_name ? entity.name : entity.command), kLongestCommand)};
}

}  // namespace

std::string AlertJob::text() const {
  std::vector<std::string> parts{user.empty() ? "" : "user " + user, owner, pid ? sprint("PID {}", *pid) : ""};
  std::erase(parts, "");
  return sprint("{}{}{}", join(parts, ", "), parts.empty() || command.empty() ? "" : ": ", command);
}

std::vector<AlertJob> jobs_on(const std::vector<const diagnose::GpuStatus*>& gpus, std::optional<double> blamed_pid) {
  const auto is_blamed = [&](const GpuProcess& process) { return blamed_pid && process.described().pid == blamed_pid; };
  std::vector<const Entity*> candidates;
  for (const diagnose::GpuStatus* gpu : gpus) {
    if (const auto blamed = std::ranges::find_if(gpu->processes, is_blamed); blamed != gpu->processes.end()) {
      candidates.insert(candidates.begin(), &blamed->described());
      continue;
    }
    // Those that compute are sorted first. A desktop's processes are named only if there is no other.
    for (const GpuProcess& process : gpu->processes) {
      if (process.client->graphics_only == gpu->processes.front().client->graphics_only)
        candidates.push_back(&process.described());
    }
    if (!gpu->processes.empty()) continue;
    for (const EntityPtr& allocation : gpu->allocations) candidates.push_back(allocation.get());
  }
  std::vector<AlertJob> jobs;
  for (auto one = candidates.begin(); one != candidates.end() && jobs.size() < kMostJobsNamed; ++one) {
    const auto is_its_job = [&](const Entity* earlier) { return is_same_job(**one, *earlier); };
    if (std::none_of(candidates.begin(), one, is_its_job)) jobs.push_back(alert_job_of(**one));
  }
  std::erase(jobs, AlertJob{});
  return jobs;
}

}  // namespace gpuwhy::publish
