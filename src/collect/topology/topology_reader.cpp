#include "collect/topology/topology_reader.h"

#include <algorithm>

#include "base/text.h"
#include "collect/host/proc_text.h"
#include "os/file.h"

namespace gpuwhy::collect {
namespace {

// Firmware names no node for a device where there is only one.
std::optional<int> only_numa_node(const std::string& sysroot) {
  const std::vector<int> nodes = parse_cpu_list(os::read_line(sysroot + "/sys/devices/system/node/online"));
  return nodes.size() == 1 ? std::optional(nodes.front()) : std::nullopt;
}

PciPlace read_place(const std::string& address, const std::string& sysroot) {
  if (address.empty() || contains(address, "/")) return {};
  const std::string device = sprint("{}/sys/bus/pci/devices/{}", sysroot, address);
  PciPlace place = place_from_sysfs_path(os::read_link(device).value_or(""));
  if (const auto node = parse_integer(os::read_line(device + "/numa_node")))
    place.numa_node = *node >= 0 && *node <= INT32_MAX ? static_cast<int>(*node) : only_numa_node(sysroot);
  const std::string cpus = os::read_line(device + "/local_cpulist");
  if (cpus.find_first_not_of("0123456789,-") == std::string::npos) place.cpus = cpus;
  return place;
}

}  // namespace

Topology read_topology(const std::vector<EntityPtr>& gpus, const std::string& sysroot) {
  Topology topology;
  for (const EntityPtr& gpu : gpus) topology.gpus.push_back({gpu, read_place(gpu->pci_address, sysroot)});
  const std::string adapters = sysroot + "/sys/class/infiniband";
  for (const std::string& name : os::list_folder(adapters)) {
    const std::string address(base_name(os::read_link(sprint("{}/{}/device", adapters, name)).value_or("")));
    PciPlace place = read_place(address, sysroot);
    if (!place.host_bridge.empty()) topology.nics.push_back({name, address, std::move(place)});
  }
  // mlx5_2 before mlx5_10.
  std::ranges::sort(topology.nics, {}, [](const PlacedNic& nic) { return std::pair(nic.name.size(), nic.name); });
  return topology;
}

}  // namespace gpuwhy::collect
