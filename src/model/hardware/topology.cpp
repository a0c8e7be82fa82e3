#include "model/hardware/topology.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace gpuwhy::inline model {
namespace {

// The detail is a list of PCI_ADDRESS=COUNT, with "switch" in place of the address of any NVSwitch.
int nvlinks_to(const Entity& gpu, std::string_view peer) {
  for (const std::string_view entry : split_words(gpu.detail("nvlink_peers"))) {
    const auto parts = split(entry, '=');
    if (parts.size() == 2 && normal_pci_address(parts[0]) == peer)
      return static_cast<int>(std::clamp<int64_t>(parse_integer(parts[1]).value_or(0), 0, 1000));
  }
  return 0;
}

}  // namespace

PciPlace place_from_sysfs_path(std::string_view path) {
  PciPlace place;
  for (const std::string_view part : split(path, '/')) {
    if (!place.host_bridge.empty()) {
      place.bridges.emplace_back(part);
    } else if (part.starts_with("pci") && contains(part, ":")) {
      place.host_bridge = part;
    }
  }
  if (!place.bridges.empty()) place.bridges.pop_back();  // the device itself
  return place;
}

std::string Link::code() const {
  constexpr std::array kCodes{"N/A", "SYS", "NODE", "PHB", "PXB", "PIX"};
  return route == Route::Nvlink ? sprint("NV{}", nvlinks) : kCodes[static_cast<size_t>(route)];
}

Link pcie_link(const PciPlace& one, const PciPlace& other) {
  if (one.host_bridge.empty() || other.host_bridge.empty()) return {};
  if (one.host_bridge != other.host_bridge)
    return {one.numa_node && one.numa_node == other.numa_node ? Route::AcrossHostBridges : Route::AcrossNuma};
  const auto [mine, theirs] = std::ranges::mismatch(one.bridges, other.bridges);
  if (mine == one.bridges.begin()) return {Route::HostBridge};
  // A switch shows as one upstream bridge and a downstream bridge for each port.
  return {one.bridges.end() - mine <= 1 && other.bridges.end() - theirs <= 1 ? Route::Switch : Route::Switches};
}

Link best_link(const PlacedGpu& one, const PlacedGpu& other) {
  const int direct =
      std::max(nvlinks_to(*one.gpu, other.gpu->pci_address), nvlinks_to(*other.gpu, one.gpu->pci_address));
  const int switched = std::min(nvlinks_to(*one.gpu, "switch"), nvlinks_to(*other.gpu, "switch"));
  return direct + switched > 0 ? Link{Route::Nvlink, direct + switched} : pcie_link(one.place, other.place);
}

}  // namespace gpuwhy::inline model
