#include "collect/drm/cards.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include "base/text.h"
#include "collect/drm/sysfs.h"
#include "os/file.h"

namespace gpuwhy::collect::drm {
namespace {

std::string resolved(const std::string& path) {
  std::array<char, PATH_MAX> buffer{};
  return realpath(path.c_str(), buffer.data()) != nullptr ? buffer.data() : path;
}

Card read_card(const std::string& sysroot, const std::string& name) {
  Card card{.folder = sprint("{}/sys/class/drm/{}", sysroot, name), .nodes = {name}};
  card.device = resolved(card.folder + "/device");
  const std::string uevent = os::read_file(card.device + "/uevent").value_or("");
  card.driver = value_after(uevent, "DRIVER=");
  card.pci_address = lowercase(value_after(uevent, "PCI_SLOT_NAME="));
  card.subsystem_id = value_after(uevent, "PCI_SUBSYS_ID=");
  if (const auto ids = split(value_after(uevent, "PCI_ID="), ':'); ids.size() == 2) {
    card.vendor_id = lowercase(ids[0]);
    card.device_id = lowercase(ids[1]);
  }
  for (const std::string& node : os::list_folder(card.device + "/drm")) {
    if (!node.starts_with("renderD")) continue;
    card.nodes.push_back(node);
    card.render_node = "/dev/dri/" + node;
    card.may_open = may_open_node(sysroot, card.render_node);
  }
  return card;
}

}  // namespace

std::vector<Card> find_cards(const std::string& sysroot, const std::vector<std::string>& drivers) {
  std::vector<Card> cards;
  for (const std::string& name : os::list_folder(sysroot + "/sys/class/drm")) {
    // Not card0-DP-1, which is a connector.
    if (!name.starts_with("card") || !parse_integer(std::string_view(name).substr(4))) continue;
    Card card = read_card(sysroot, name);
    // An Instinct's partitions have cards too, which are on no bus.
    if (card.pci_address.empty() || std::ranges::find(drivers, card.driver) == drivers.end()) continue;
    if (std::ranges::find(cards, card.pci_address, &Card::pci_address) == cards.end()) cards.push_back(std::move(card));
  }
  std::ranges::sort(cards, {}, &Card::pci_address);
  return cards;
}

bool may_open_node(const std::string& sysroot, const std::string& node) {
  return access((sysroot + node).c_str(), R_OK | W_OK) == 0 || !os::path_exists(sysroot + "/dev");
}

}  // namespace gpuwhy::collect::drm
