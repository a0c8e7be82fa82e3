#include "collect/host/device_holders.h"

#include <algorithm>

#include "base/text.h"
#include "os/file.h"

namespace gpuwhy::collect {
namespace {

constexpr std::string_view kNvidiaPrefix = "/dev/nvidia";
constexpr std::string_view kDrmPrefix = "/dev/dri/";
constexpr const char* kKfdNode = "/dev/kfd";

bool is_nvidias(std::string_view node) { return node.starts_with(kNvidiaPrefix) || node == kWslNode; }

// How many times each GPU node is open.
using OpenNodes = std::map<std::string, int>;

std::optional<OpenNodes> open_nodes(const ProcFs& proc, int pid) {
  const std::string folder = proc.path(pid, "fd/");
  std::optional<OpenNodes> nodes;
  for (const std::string& fd : os::list_folder(folder)) {
    const auto target = os::read_link(folder + fd);
    if (!target) continue;
    if (!nodes) nodes.emplace();
    if (is_nvidias(*target) || target->starts_with(kDrmPrefix) || *target == kKfdNode) ++(*nodes)[*target];
  }
  return nodes;
}

bool leads_to(const std::string& node, const Entity& gpu) {
  if (uses_nvidia_nodes(gpu)) return is_nvidias(node);
  if (node == kKfdNode) return gpu.vendor == "amd";
  const std::string own = device_node_of(gpu);
  // A display server has the card's node open, whose number is not the render node's.
  return node.starts_with(kDrmPrefix) && (node == own || own.empty() || base_name(node).starts_with("card"));
}

// The nodes of the GPUs that a process computes on.
std::vector<std::string> nodes_in_use(const OpenNodes& nodes) {
  const auto is_one_gpus = [](std::string_view node) {
    return node.starts_with(kNvidiaPrefix) && parse_integer(node.substr(kNvidiaPrefix.size()));
  };
  int most = 0;
  for (const auto& [node, count] : nodes) most = is_one_gpus(node) ? std::max(most, count) : most;
  std::vector<std::string> used;
  for (const auto& [node, count] : nodes) {
    // CUDA opens every GPU that it can see, and those that it works on many times more.
    if ((is_one_gpus(node) && count * 2 > most) || node == kWslNode ||
        (node.starts_with(kDrmPrefix) && nodes.contains(kKfdNode)))
      used.push_back(node);
  }
  return used;
}

bool is_monitor(std::string_view name) {
  return name.starts_with("gpuwhy") || name.starts_with("nvidia-") ||
         is_one_of(name, {"nvtop", "nvitop", "gpustat", "btop", "nv-hostengine", "nv-fabricmanage", "dcgm-exporter",
                          "amd-smi", "rocm-smi", "amdgpu_top"});
}

}  // namespace

std::string device_node_of(const Entity& gpu) {
  if (uses_nvidia_nodes(gpu)) return sprint("{}{}", kNvidiaPrefix, gpu.minor.value_or(gpu.index.value_or(0)));
  const std::string_view name = base_name(gpu.detail("device_node"));
  return name.empty() ? "" : sprint("{}{}", kDrmPrefix, name);
}

std::optional<bool> holds_gpu(const ProcFs& proc, int pid, const Entity& gpu) {
  const auto nodes = open_nodes(proc, pid);
  if (!nodes) return std::nullopt;
  return std::ranges::any_of(*nodes, [&](const auto& entry) { return leads_to(entry.first, gpu); });
}

std::optional<bool> holds_a_gpu(const ProcFs& proc, int pid) {
  const auto nodes = open_nodes(proc, pid);
  return nodes ? std::optional(!nodes->empty()) : std::nullopt;
}

DeviceHolders find_device_holders(const ProcFs& proc) {
  DeviceHolders holders;
  for (const int pid : proc.all_pids()) {
    const auto used = nodes_in_use(open_nodes(proc, pid).value_or(OpenNodes{}));
    const auto stat = used.empty() ? std::nullopt : proc.stat(pid);
    if (!stat || is_monitor(stat->name)) continue;
    if (holds_a_gpu(proc, stat->parent) == true && proc.read(pid, "cmdline") == proc.read(stat->parent, "cmdline"))
      continue;
    for (const std::string& node : used) holders[node].insert(pid);
  }
  return holders;
}

}  // namespace gpuwhy::collect
