#include "model/jobs/owner_job.h"

#include <algorithm>

#include "base/text.h"

namespace gpuwhy::inline model {

std::string job_of_pod(std::string_view pod) {
  const auto parts = split(pod, '-');
  if (parts.size() < 3) return "";
  // A CronJob's has a time there, of eight digits.
  const auto is_index = [](std::string_view part) {
    return !part.empty() && part.size() <= 5 && std::ranges::all_of(part, is_digit);
  };
  const std::string_view role = parts[parts.size() - 2];
  const std::string_view last = parts.back();
  // Kubernetes leaves the vowels out of the endings that it makes up.
  const bool is_made_up = last.size() == 5 && last.find_first_of("aeiou013") == std::string_view::npos;
  const bool is_member = (is_one_of(role, {"master", "worker", "chief", "launcher", "ps"}) && is_index(last)) ||
                         (is_index(role) && is_made_up);
  return is_member ? std::string(pod.substr(0, pod.size() - role.size() - last.size() - 2)) : "";
}

JobKey job_of(const Owner& owner) {
  if (!owner.slurm_job.empty()) return JobKey(JobKey::SlurmJob{owner.slurm_job});
  std::string name = job_of_pod(owner.pod);
  return name.empty() ? owner.key() : JobKey(JobKey::KubernetesJob{owner.pod_namespace, std::move(name)});
}

JobKey scheduled_job_of(const Entity& who) {
  // A metrics server may know more than the names tell.
  return who.kind == EntityKind::Allocation && !who.job.empty() ? who.job : job_of(who.belongs_to);
}

}  // namespace gpuwhy::inline model
