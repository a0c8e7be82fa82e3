#include "collect/pods/device_ids.h"

#include <algorithm>

#include "base/text.h"
#include "collect/host/device_holders.h"
#include "os/file.h"

namespace gpuwhy::collect {
namespace {

using Devices = std::vector<EntityPtr>;

template <typename Test>
EntityPtr gpu_where(const Devices& devices, const Test& test) {
  const auto found =
      std::ranges::find_if(devices, [&](const EntityPtr& one) { return one->kind == EntityKind::Gpu && test(*one); });
  return found == devices.end() ? nullptr : *found;
}

EntityPtr gpu_at_node(const Devices& devices, const std::string& node) {
  return gpu_where(devices, [&](const Entity& gpu) { return device_node_of(gpu) == node; });
}

EntityPtr gpu_at_address(const Devices& devices, std::string_view address) {
  return gpu_where(
      devices, [&](const Entity& gpu) { return !address.empty() && gpu.pci_address == normal_pci_address(address); });
}

// By the driver's GPU instance ID. Several compute instances can share one.
DeviceMatch instance_of(const EntityPtr& gpu, std::string_view number, const Devices& devices) {
  if (!gpu) return {};
  Devices found = devices;
  std::erase_if(
      found, [&](const EntityPtr& one) { return one->parent != gpu->id || one->detail("gpu_instance_id") != number; });
  return found.size() == 1 ? DeviceMatch{found.front()} : DeviceMatch{gpu, sprint("gi{}", number)};
}

// GKE's "nvidia0", "nvidia0/gi1" and "nvidia0/vgpu2", after the device node.
DeviceMatch match_node(std::string_view id, const Devices& devices) {
  const auto parts = split(id, '/');
  const EntityPtr gpu = gpu_at_node(devices, sprint("/dev/{}", parts[0]));
  return parts.size() > 1 && parts[1].starts_with("gi") ? instance_of(gpu, parts[1].substr(2), devices)
                                                        : DeviceMatch{gpu};
}

// "gpu-0" and "gpu-0-mig-...". The number is the minor in recent releases of the driver, and the index in earlier ones.
DeviceMatch match_nvidia_claim(std::string_view id, const Devices& devices) {
  const auto parts = split(id, '-');
  const auto number = parse_integer(parts[1]);
  if (!number) return {};
  const EntityPtr by_minor = gpu_at_node(devices, sprint("/dev/nvidia{}", *number));
  const EntityPtr by_index =
      gpu_where(devices, [&](const Entity& gpu) { return uses_nvidia_nodes(gpu) && gpu.index == *number; });
  if (by_minor != by_index) return {.ambiguous = true};
  return {by_minor, parts.size() > 2 ? std::string(id) : ""};
}

// The device plugin's "card0-3", and the DRA driver's "0000-03-00-0-0x56a0".
EntityPtr match_intel(std::string_view id, const Devices& devices, const std::string& sysroot) {
  const auto parts = split(id, '-');
  if (parts.size() == 5) return gpu_at_address(devices, sprint("{}:{}:{}.{}", parts[0], parts[1], parts[2], parts[3]));
  if (!id.starts_with("card") || !parse_integer(parts[0].substr(4))) return nullptr;
  const std::string link = os::read_link(sprint("{}/sys/class/drm/{}/device", sysroot, parts[0])).value_or("");
  return gpu_at_address(devices, base_name(link));
}

}  // namespace

DeviceMatch match_device(const PodDevice& wanted, const Devices& devices, const std::string& sysroot) {
  const std::string_view id = std::string_view(wanted.id).substr(0, wanted.id.find("::"));  // without its replica
  if (id.empty()) return {};
  for (const EntityPtr& device : devices) {
    if (id == device->uuid || id == device->id) return {device};
  }
  // Before R470: "MIG-GPU-<uuid>/<GPU instance>/<compute instance>"
  if (const auto parts = split(id, '/'); id.starts_with("MIG-GPU-") && parts.size() == 3) {
    return instance_of(gpu_where(devices, [&](const Entity& gpu) { return gpu.uuid == parts[0].substr(4); }), parts[1],
                       devices);
  }
  if (contains(wanted.resource, "nvidia.com")) {
    if (id.starts_with("nvidia")) return match_node(id, devices);
    if (id.starts_with("gpu-")) return match_nvidia_claim(id, devices);
  }
  // "gpu-<card>-<render node>"
  if (const auto parts = split(id, '-'); contains(wanted.resource, "amd.com") && parts.size() == 3 && parts[0] == "gpu")
    return {gpu_at_node(devices, sprint("/dev/dri/renderD{}", parts[2]))};
  if (contains(wanted.resource, "gpu.intel.com")) return {match_intel(id, devices, sysroot)};
  return {gpu_at_address(devices, id)};
}

}  // namespace gpuwhy::collect
