#include "view/text/topology_text.h"

#include <algorithm>
#include <array>
#include <set>
#include <span>

#include "base/safe_text.h"
#include "base/text.h"
#include "view/text/page.h"

namespace gpuwhy::view {
namespace {

struct Meaning {
  Route route;
  const char* code;
  const char* text;
};

constexpr auto kMeanings = std::to_array<Meaning>({
    {Route::AcrossNuma, "SYS", "PCIe, and the link between NUMA nodes: the slowest"},
    {Route::AcrossHostBridges, "NODE", "PCIe, through two host bridges of one NUMA node"},
    {Route::HostBridge, "PHB", "PCIe, through one host bridge (the CPU)"},
    {Route::Switches, "PXB", "PCIe, through several switches and not the CPU"},
    {Route::Switch, "PIX", "PCIe, through one switch"},
    {Route::Nvlink, "NV#", "# NVLinks, direct or through NVSwitches"},
});

// A row and a column of the matrix.
struct Device {
  std::string label;
  const PciPlace* place;
  const PlacedGpu* gpu;  // null for a network adapter
  std::string name;
  std::string pci_address;
};

std::vector<Device> devices_of(const Topology& topology) {
  std::vector<Device> devices;
  for (const PlacedGpu& placed : topology.gpus) {
    const Entity& gpu = *placed.gpu;
    devices.push_back({replaced(gpu_label(gpu), " ", ""), &placed.place, &placed, gpu.name, gpu.pci_address});
  }
  for (size_t i = 0; i < topology.nics.size(); ++i) {
    const PlacedNic& nic = topology.nics[i];
    devices.push_back({sprint("NIC{}", i), &nic.place, nullptr, nic.name, nic.pci_address});
  }
  return devices;
}

Link link_between(const Device& one, const Device& other) {
  return one.gpu != nullptr && other.gpu != nullptr ? best_link(*one.gpu, *other.gpu)
                                                    : pcie_link(*one.place, *other.place);
}

std::string or_unknown(const std::string& text) { return text.empty() ? "N/A" : text; }
std::string numa_text(const PciPlace& place) { return place.numa_node ? std::to_string(*place.numa_node) : "N/A"; }

Tone tone_of(Route route) {
  return route == Route::Nvlink ? Tone::Good : route == Route::Unknown ? Tone::Faint : Tone::Plain;
}

// As several tables if it is too wide for one. Each has the rows' labels.
void add_matrix(Page& page, const std::vector<std::vector<Cell>>& matrix) {
  const size_t columns = matrix.front().size();
  const auto part = [&](size_t first, size_t end) {
    std::vector<std::vector<Cell>> rows;
    rows.reserve(matrix.size());
    for (const auto& row : matrix) {
      rows.push_back({row.front()});
      std::ranges::copy(std::span(row).subspan(first, end - first), std::back_inserter(rows.back()));
    }
    return rows;
  };
  for (size_t first = 1, end = columns; first < columns; first = std::exchange(end, columns)) {
    while (end > first + 1 && !page.fits(part(first, end))) --end;
    page.blank_line();
    page.table(part(first, end));
  }
}

}  // namespace

std::string topology_text(const Topology& topology, const os::Display& display) {
  const std::vector<Device> devices = devices_of(topology);
  std::vector<std::vector<Cell>> places{
      {{}, {"NAME", Tone::Faint}, {"PCI ADDRESS", Tone::Faint}, {"NUMA", Tone::Faint}, {"CPUS", Tone::Faint}}};
  std::vector<std::vector<Cell>> links{{Cell{}}};
  std::set<Route> routes;
  for (const Device& device : devices) {
    places.push_back({{device.label},
                      {shortened(device.name, 32)},
                      {or_unknown(device.pci_address)},
                      {numa_text(*device.place)},
                      {or_unknown(device.place->cpus)}});
    if (device.gpu != nullptr) links.front().push_back({device.label, Tone::Faint});
    links.push_back({{device.label}});
    for (const Device& other : devices) {
      if (other.gpu == nullptr) continue;
      const Link link = link_between(device, other);
      if (&other != &device) routes.insert(link.route);
      links.back().push_back(&other == &device ? Cell{"X", Tone::Faint} : Cell{link.code(), tone_of(link.route)});
    }
  }
  Page page(display);
  page.table(places);
  if (routes.empty()) return page.text();
  add_matrix(page, links);
  page.blank_line();
  for (const Meaning& meaning : kMeanings) {
    if (routes.contains(meaning.route)) page.paragraph({sprint("{:<6}", meaning.code)}, {meaning.text, Tone::Faint});
  }
  if (routes.contains(Route::Unknown))
    page.paragraph({"N/A   "}, {"Not known: a GPU is not in /sys/bus/pci/devices here", Tone::Faint});
  return page.text();
}

std::string topology_matrix(const Topology& topology) {
  const std::vector<Device> devices = devices_of(topology);
  std::string text;
  for (const Device& device : devices) text += sprint("\t{}", device.label);
  text += "\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID\n";
  for (const Device& device : devices) {
    text += device.label;
    for (const Device& other : devices)
      text += sprint("\t{}", &other == &device ? " X " : link_between(device, other).code());
    text += device.gpu != nullptr
                ? sprint("\t{}\t{}\t\tN/A\n", or_unknown(device.place->cpus), numa_text(*device.place))
                : "\t\t\t\t\n";
  }
  text += "\nLegend:\n\n  X    = Self\n";
  for (const Meaning& meaning : kMeanings) text += sprint("  {:<4} = {}\n", meaning.code, meaning.text);
  if (!topology.nics.empty()) text += "\nNIC Legend:\n\n";
  for (const Device& device : devices) {
    if (device.gpu == nullptr) text += sprint("  {}: {}\n", device.label, printable(device.name));
  }
  return text;
}

}  // namespace gpuwhy::view
