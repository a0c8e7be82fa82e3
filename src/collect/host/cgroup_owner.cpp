#include "collect/host/cgroup_owner.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace gpuwhy::collect {
namespace {

constexpr size_t kContainerIdSize = 64;

// What stands before a container's ID: in the same name under systemd, and as the folder above otherwise.
constexpr auto kRuntimes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"docker", "docker"},
    {"libpod", "podman"},
    {"libpod-payload", "podman"},
    {"cri-containerd", "containerd"},
    {"nerdctl", "containerd"},
    {"crio", "cri-o"},
});

bool is_hex(char c) { return is_digit(c) || (c >= 'a' && c <= 'f'); }

bool is_word(std::string_view text) {
  return !text.empty() && text.size() <= 32 &&
         std::ranges::all_of(text, [](char c) { return is_digit(c) || is_letter(c); });
}

std::string_view without_unit_type(std::string_view name) {
  return name.ends_with(".scope") || name.ends_with(".slice") ? name.substr(0, name.rfind('.')) : name;
}

void take_container(std::string_view name, std::string_view above, Owner& owner) {
  if (name.size() < kContainerIdSize) return;
  const std::string_view id = name.substr(name.size() - kContainerIdSize);
  std::string_view before = name.substr(0, name.size() - kContainerIdSize);
  if (!std::ranges::all_of(id, is_hex) || (!before.empty() && !before.ends_with('-'))) return;
  if (!before.empty()) before.remove_suffix(1);
  const auto* runtime =
      std::ranges::find(kRuntimes, before.empty() ? above : before, [](const auto& entry) { return entry.first; });
  // Such as conmon's, which supervises the container from outside it.
  if (runtime == kRuntimes.end() && !before.empty()) return;
  owner.container = id;
  owner.runtime = runtime == kRuntimes.end() ? "" : runtime->second;
}

// "pod<uid>", or "kubepods-burstable-pod<uid>" with underscores. A static pod's UID is a hash with no dashes.
void take_pod(std::string_view name, Owner& owner) {
  const size_t start = name.rfind("pod");
  if (start == std::string_view::npos || (start > 0 && !contains(name.substr(0, start), "kubepods-"))) return;
  const std::string uid = replaced(std::string(name.substr(start + 3)), "_", "-");
  if ((uid.size() == 32 || uid.size() == 36) && std::ranges::all_of(uid, [](char c) { return is_hex(c) || c == '-'; }))
    owner.pod_uid = uid;
}

void take_slurm(std::string_view name, std::string_view above, Owner& owner) {
  const bool under_stepd = above.ends_with("slurmstepd");
  if (name.starts_with("job_") && (under_stepd || above.starts_with("uid_") || above == "..") &&
      parse_integer(name.substr(4)) && is_word(name.substr(4))) {
    owner.slurm_job = name.substr(4);
  } else if (under_stepd && name.size() == 14 && name.starts_with('s') && is_word(name)) {
    owner.slurm_job = name;
  } else if (name.starts_with("step_") && !owner.slurm_job.empty() && is_word(name.substr(5))) {
    owner.slurm_step = name.substr(5);
  }
}

}  // namespace

Owner owner_from_cgroups(std::string_view membership) {
  Owner owner;
  // Under v1 each controller has a line, and only some of them may say anything.
  for (const std::string_view line : split(membership, '\n')) {
    const size_t path = line.find(":/");
    if (path == std::string_view::npos) continue;
    std::string_view above;
    for (const std::string_view folder : split(line.substr(path + 2), '/')) {
      for (const std::string_view unit : split(folder, ':')) {
        const std::string_view name = without_unit_type(unit);
        take_container(name, above, owner);
        take_pod(name, owner);
        take_slurm(name, above, owner);
        above = name;
      }
    }
  }
  return owner;
}

}  // namespace gpuwhy::collect
