#include "collect/install/device_nodes.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/text.h"
#include "os/environment.h"
#include "os/file.h"

namespace gpuwhy::collect {
namespace {

// From the file alone, since a directory service can hang. A number serves as well in every cure.
void name_group(DeviceNode& node, const std::string& sysroot) {
  node.group = std::to_string(*node.group_id);
  const std::string_view user = os::environment_variable("USER");
  const std::string groups = os::read_file(sysroot + "/etc/group").value_or("");
  for (const std::string_view line : split(groups, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() != 4 || parse_integer(fields[2]) != *node.group_id) continue;
    node.group = fields[0];
    node.joined_since_login = !user.empty() && std::ranges::count(split(fields[3], ','), user) > 0;
    return;
  }
}

DeviceNode examine(const std::string& path, const std::string& vendor, bool is_shared, const std::string& sysroot) {
  DeviceNode node{path, vendor, is_shared};
  const std::string file = sysroot + path;
  // The kernel puts access() to a cgroup's device rules as it does open(), and their refusal is EPERM.
  if (access(file.c_str(), R_OK | W_OK) == 0) return node;
  node.access = errno == EPERM    ? NodeAccess::DeniedByCgroup
                : errno == EACCES ? NodeAccess::DeniedByMode
                                  : NodeAccess::Missing;
  constexpr mode_t kGroupMayUse = S_IRGRP | S_IWGRP;
  struct stat info{};
  if (stat(file.c_str(), &info) == 0 && info.st_gid != 0 && (info.st_mode & kGroupMayUse) == kGroupMayUse) {
    node.group_id = info.st_gid;
    name_group(node, sysroot);
  }
  return node;
}

std::vector<std::string> numbered_names(const std::string& folder, std::string_view prefix) {
  std::vector<std::string> names = os::list_folder(folder);
  std::erase_if(names, [&](const std::string& name) {
    return !name.starts_with(prefix) || name.size() == prefix.size() || !is_digit(name[prefix.size()]);
  });
  std::ranges::sort(names);
  return names;
}

}  // namespace

std::vector<DeviceNode> read_device_nodes(const std::vector<BusGpu>& gpus, const std::string& sysroot) {
  std::vector<DeviceNode> nodes;
  const auto add = [&](const std::string& path, const std::string& vendor, bool is_shared) {
    nodes.push_back(examine(path, vendor, is_shared, sysroot));
  };
  const auto any_bound_to = [&](std::string_view driver) {
    return std::ranges::count(gpus, driver, &BusGpu::kernel_driver) > 0;
  };
  if (any_bound_to("nvidia") || os::path_exists(sysroot + "/dev/nvidiactl")) {
    add("/dev/nvidiactl", "nvidia", true);
    // The first CUDA program makes this one.
    if (os::path_exists(sysroot + "/dev/nvidia-uvm")) add("/dev/nvidia-uvm", "nvidia", true);
    for (const std::string& name : numbered_names(sysroot + "/dev", "nvidia")) add("/dev/" + name, "nvidia", false);
  }
  if (any_bound_to("amdgpu") && os::path_exists(sysroot + "/sys/class/kfd")) add("/dev/kfd", "amd", true);
  for (const BusGpu& gpu : gpus) {
    if (gpu.vendor == "nvidia") continue;  // CUDA does without its render node
    for (const std::string& name :
         numbered_names(sprint("{}/sys/bus/pci/devices/{}/drm", sysroot, gpu.pci_address), "renderD"))
      add("/dev/dri/" + name, gpu.vendor, false);
  }
  return nodes;
}

}  // namespace gpuwhy::collect
