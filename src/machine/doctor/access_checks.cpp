#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "machine/doctor/checks.h"

namespace gpuwhy::machine {
namespace {

using Nodes = std::vector<DeviceNode>;

constexpr std::array kVendors{"nvidia", "amd", "intel"};

Nodes nodes_of(const Installation& installation, std::string_view vendor) {
  Nodes nodes = installation.nodes;
  std::erase_if(nodes, [&](const DeviceNode& node) { return node.vendor != vendor; });
  return nodes;
}

Nodes having(Nodes nodes, NodeAccess access) {
  std::erase_if(nodes, [&](const DeviceNode& node) { return node.access != access; });
  return nodes;
}

std::string paths_phrase(const Nodes& nodes) {
  constexpr size_t kMostNamed = 3;
  std::vector<std::string> paths;
  for (size_t i = 0; i < std::min(nodes.size(), kMostNamed); ++i) paths.push_back(nodes[i].path);
  if (nodes.size() > kMostNamed) paths.push_back(sprint("{} more", nodes.size() - kMostNamed));
  return listed(paths);
}

// A job needs every shared node, and one GPU's own.
bool some_gpu_is_usable(const Nodes& nodes) {
  const auto allowed = [](const DeviceNode& node) { return node.access == NodeAccess::Allowed; };
  return std::ranges::all_of(nodes, [&](const DeviceNode& node) { return allowed(node) || !node.is_shared; }) &&
         std::ranges::any_of(nodes, [&](const DeviceNode& node) { return allowed(node) && !node.is_shared; });
}

bool lacks_nodes(const Nodes& nodes) {
  const auto present = [](const DeviceNode& node) { return node.access != NodeAccess::Missing; };
  return std::ranges::any_of(nodes, [&](const DeviceNode& node) { return node.is_shared && !present(node); }) ||
         std::ranges::none_of(nodes, [&](const DeviceNode& node) { return !node.is_shared && present(node); });
}

std::string how_to_give_gpus(Container container, std::string_view vendor) {
  if (container == Container::Kubernetes) {
    return sprint("Request {} in the pod's resources.limits. The node needs the vendor's device plugin{}.",
                  vendor == "intel" ? "gpu.intel.com/i915 or gpu.intel.com/xe" : sprint("{}.com/gpu", vendor),
                  vendor == "nvidia" ? " and the NVIDIA Container Toolkit" : "");
  }
  if (container == Container::Apptainer && vendor != "intel")
    return sprint("Start it with {}.", vendor == "nvidia" ? "--nv" : "--rocm");
  if (vendor != "nvidia")
    return sprint("Start it with {}--device /dev/dri.", vendor == "amd" ? "--device /dev/kfd " : "");
  return sprint("Install the NVIDIA Container Toolkit on the host, and start the container with {}.",
                container == Container::Podman ? "--device nvidia.com/gpu=all" : "--gpus all");
}

CheckResult judge_missing_library(const Installation& installation) {
  const std::string& capabilities = installation.nvidia.capabilities;
  // The toolkit's default, when the variable is unset, includes it.
  if (!capabilities.empty() && !contains_any(capabilities, {"utility", "all"})) {
    return {Grade::Critical, "no-utility",
            sprint("This container has GPUs but no libnvidia-ml.so.1, since NVIDIA_DRIVER_CAPABILITIES is '{}'.",
                   capabilities),
            "Add 'utility' to NVIDIA_DRIVER_CAPABILITIES when the container is started."};
  }
  return {Grade::Critical, "no-toolkit", "This container has NVIDIA's device nodes, but not the driver's libraries.",
          how_to_give_gpus(installation.container, "nvidia")};
}

std::string mode_cure(const Nodes& denied, Container container) {
  std::set<std::string> groups;
  std::set<std::string> flags;
  for (const DeviceNode& node : denied) {
    if (!node.group_id) {
      return sprint("No group may use {0}. Have an administrator run 'chmod a+rw {0}', and keep that with {1}.",
                    node.path, node.vendor == "nvidia" ? "the module option NVreg_DeviceFileMode=0666" : "a udev rule");
    }
    if (!node.joined_since_login) groups.insert(node.group);
    flags.insert(sprint("--group-add {}", *node.group_id));
  }
  if (container == Container::Kubernetes)
    return sprint("Add {} to the pod's securityContext.supplementalGroups.", *denied.front().group_id);
  if (container == Container::Podman) return "Start the container with --group-add keep-groups.";
  if (container == Container::Docker)
    return sprint("Start the container with {}.", join({flags.begin(), flags.end()}, " "));
  if (groups.empty())
    return sprint("You joined the group {} after this login began. Log in again.", denied.front().group);
  return sprint("Run 'sudo usermod -aG {} $USER', and log in again.", join({groups.begin(), groups.end()}, ","));
}

std::string cgroup_cure(const Examination& examination) {
  if (examination.environment.in_slurm_job) return "This Slurm job was given no GPU. Ask for one with --gpus.";
  if (examination.installation.container != Container::None) {
    return "Restart the container. It loses its device rules when the host runs 'systemctl daemon-reload'; to prevent "
           "that, give it its GPUs through CDI, or also name each node with --device.";
  }
  return "On a cluster, run inside a job that was given a GPU. In a systemd unit, see DeviceAllow and PrivateDevices.";
}

void check_nodes_of(const Examination& examination, std::string_view vendor, CheckResults& results) {
  const Nodes nodes = nodes_of(examination.installation, vendor);
  const Container container = examination.installation.container;
  const bool usable = some_gpu_is_usable(nodes);
  const Grade grade = grade_of_unusable(examination, vendor);
  const Nodes by_mode = having(nodes, NodeAccess::DeniedByMode);
  const Nodes by_cgroup = having(nodes, NodeAccess::DeniedByCgroup);
  if (!by_mode.empty()) {
    results.push_back({usable ? std::min(grade, Grade::Warning) : grade, "permission",
                       sprint("This user may not open {}.", paths_phrase(by_mode)), mode_cure(by_mode, container)});
  } else if (usable) {
    results.push_back({Grade::Ok, "",
                       sprint("This user may open {}.{}", paths_phrase(having(nodes, NodeAccess::Allowed)),
                              by_cgroup.empty() ? "" : " The other GPUs were not given to this job.")});
  } else if (!by_cgroup.empty()) {
    results.push_back({grade, "cgroup", sprint("The device rules of this cgroup block {}.", paths_phrase(by_cgroup)),
                       cgroup_cure(examination)});
  } else if (!nodes.empty() && container == Container::None &&
             // NVIDIA's library makes its nodes on first use.
             !(vendor == "nvidia" && (examination.left_asleep || examination.reads(vendor)))) {
    results.push_back({grade, "missing",
                       sprint("The {} driver is loaded, but its device nodes are not in /dev.", vendor_title(vendor)),
                       vendor == "nvidia" ? "Run 'sudo nvidia-smi' once, which creates them. To have them at every "
                                            "boot, install nvidia-modprobe or enable nvidia-persistenced."
                                          : "Run 'sudo udevadm trigger'. In a systemd unit, see PrivateDevices."});
  }
}

}  // namespace

void check_container(const Examination& examination, CheckResults& results) {
  const Installation& installation = examination.installation;
  if (installation.container == Container::None) return;
  for (const std::string_view vendor : kVendors) {
    const Nodes nodes = nodes_of(installation, vendor);
    if (vendor == "nvidia" && examination.reads(vendor)) {
      results.push_back({Grade::Ok, "", "This container was given NVIDIA GPUs and the driver's libraries."});
    } else if (!nodes.empty() && lacks_nodes(nodes)) {
      results.push_back({grade_of_unusable(examination, vendor), "no-gpu-given",
                         sprint("The host has {} GPUs, but this container was given none.", vendor_title(vendor)),
                         how_to_give_gpus(installation.container, vendor)});
    } else if (vendor == "nvidia" && !nodes.empty() && installation.nvidia.library_path.empty() &&
               contains(examination.driver_failure, "libnvidia-ml.so.1")) {
      results.push_back(judge_missing_library(installation));
    }
  }
}

void check_device_nodes(const Examination& examination, CheckResults& results) {
  for (const std::string_view vendor : kVendors) check_nodes_of(examination, vendor, results);
}

}  // namespace gpuwhy::machine
