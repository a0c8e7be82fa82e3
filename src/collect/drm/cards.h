#pragma once

#include <string>
#include <vector>

namespace gpuwhy::collect::drm {

// A GPU that a DRM driver has claimed. Finding one reads nothing that could wake it.
struct Card {
  std::string folder;  // class/drm/cardN
  std::string device;  // its PCI device's folder, with links resolved
  std::string driver;
  std::string pci_address;
  std::string vendor_id;  // in lower case, as "1002"
  std::string device_id;
  std::string subsystem_id;        // "1DA2:2490"
  std::vector<std::string> nodes;  // its names in /dev/dri
  std::string render_node;         // "/dev/dri/renderD128"; empty if it has none
  bool may_open = true;            // this user, container or job
};

// In the order of the bus.
std::vector<Card> find_cards(const std::string& sysroot, const std::vector<std::string>& drivers);

// Without opening it, which would wake its GPU. True in a copied tree that has no dev/.
bool may_open_node(const std::string& sysroot, const std::string& node);

}  // namespace gpuwhy::collect::drm
