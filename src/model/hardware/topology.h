#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/entity.h"

// How the GPUs and network adapters of one machine are connected.
namespace gpuwhy::inline model {

// Where a device sits on the PCI bus. What is not known is empty.
struct PciPlace {
  std::string host_bridge;           // "pci0000:00"
  std::vector<std::string> bridges;  // between that and the device, the root port first
  std::optional<int> numa_node;
  std::string cpus;  // those nearest to it, as "0-15,32-47"
};

// From the target of a device's link in /sys/bus/pci/devices.
PciPlace place_from_sysfs_path(std::string_view path);

// From the worst to the best.
enum class Route : uint8_t { Unknown, AcrossNuma, AcrossHostBridges, HostBridge, Switches, Switch, Nvlink };

struct Link {
  Route route = Route::Unknown;
  int nvlinks = 0;

  // As nvidia-smi has it: "NV12", "PIX", "SYS".
  std::string code() const;
  int quality() const { return static_cast<int>(route) + nvlinks; }
};

struct PlacedGpu {
  EntityPtr gpu;
  PciPlace place;
};

// An InfiniBand or RoCE adapter.
struct PlacedNic {
  std::string name;
  std::string pci_address;
  PciPlace place;
};

struct Topology {
  std::vector<PlacedGpu> gpus;
  std::vector<PlacedNic> nics;
};

Link pcie_link(const PciPlace& one, const PciPlace& other);

// NVLink where there is one, and otherwise PCIe.
Link best_link(const PlacedGpu& one, const PlacedGpu& other);

}  // namespace gpuwhy::inline model
