#include "collect/drm/product_name.h"

#include "base/text.h"
#include "model/hardware/product_ids.h"
#include "os/file.h"

namespace gpuwhy::collect::drm {
namespace {

constexpr size_t kLargestList = size_t{16} << 20;

// The tree's own copy, or else this machine's.
std::string read_list(const std::string& sysroot, std::initializer_list<const char*> paths) {
  for (const std::string& root : {sysroot, std::string()}) {
    for (const char* path : paths) {
      if (auto list = os::read_file(root + path, kLargestList)) return std::move(*list);
    }
  }
  return "";
}

// Lines are "73BF,\tC0,\tAMD Radeon RX 6900 XT". Products that share a chip differ in the revision.
std::string from_amdgpu_ids(const Card& card, const Sysfs& device, const std::string& sysroot) {
  const std::string revision = replaced(lowercase(device.text("revision")), "0x", "");
  const std::string list = read_list(sysroot, {"/opt/amdgpu/share/libdrm/amdgpu.ids", "/usr/share/libdrm/amdgpu.ids"});
  for (const std::string_view line : split(list, '\n')) {
    if (lowercase(line.substr(0, 4)) != card.device_id) continue;
    const auto cells = split(line, ',');
    if (cells.size() >= 3 && lowercase(trim(cells[1])) == revision) return std::string(trim(cells[2]));
  }
  return "";
}

// A vendor's line is followed by its devices': "\t56a5  DG2 [Arc A380]", with the product in brackets.
std::string from_pci_ids(const Card& card, const std::string& sysroot) {
  const std::string list = read_list(sysroot, {"/usr/share/hwdata/pci.ids", "/usr/share/misc/pci.ids"});
  const size_t vendor = list.find(sprint("\n{}  ", card.vendor_id));
  if (vendor == std::string::npos) return "";
  const std::string wanted = sprint("\t{}  ", card.device_id);
  const auto lines = split(std::string_view(list).substr(vendor + 1), '\n');
  for (size_t i = 1; i < lines.size() && (lines[i].starts_with('\t') || lines[i].starts_with('#')); ++i) {
    if (!lines[i].starts_with(wanted)) continue;
    const std::string_view name = trim(lines[i].substr(wanted.size()));
    const size_t open = name.find('[');
    const bool bracketed = open != std::string_view::npos && name.ends_with(']');
    return std::string(bracketed ? name.substr(open + 1, name.size() - open - 2) : name);
  }
  return "";
}

}  // namespace

std::string product_name(const Card& card, const Sysfs& device, std::string_view maker, const std::string& sysroot) {
  const std::string id = sprint("{}:{}", card.vendor_id, card.device_id);
  if (const std::string_view known = product_with_id(id); !known.empty()) return std::string(known);
  if (card.driver == "amdgpu") {
    if (std::string name = from_amdgpu_ids(card, device, sysroot); !name.empty()) return name;
    if (std::string name = device.text("product_name"); !name.empty()) return name;
  }
  const std::string name = from_pci_ids(card, sysroot);
  if (name.empty()) return sprint("{} GPU {}", maker, id);
  return name.starts_with(maker) ? name : sprint("{} {}", maker, name);
}

}  // namespace gpuwhy::collect::drm
