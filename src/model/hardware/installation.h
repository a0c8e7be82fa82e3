#pragma once

#include <optional>
#include <string>
#include <vector>

// What files and the environment tell of the GPU software here, with no help from any driver.
namespace gpuwhy::inline model {

// A GPU as the kernel lists it. A container sees all of its host's.
struct BusGpu {
  std::string pci_address;
  std::string vendor;         // "nvidia", "amd" or "intel"
  std::string kernel_driver;  // empty if none has claimed it
  bool asleep = false;
};

enum class NodeAccess : uint8_t {
  Allowed,
  Missing,
  DeniedByMode,
  DeniedByCgroup,  // by the device rules of a container, a batch job or a systemd unit
};

struct DeviceNode {
  std::string path;  // without the sysroot
  std::string vendor;
  bool is_shared = false;  // needed for all of the vendor's GPUs, and not one GPU's own
  NodeAccess access = NodeAccess::Allowed;
  std::optional<unsigned> group_id;  // of a group other than root's whose members may use it
  std::string group;                 // its name, or else its number
  bool joined_since_login = false;   // the user is on the group's list, and this process is not in the group
};

enum class Container : uint8_t { None, Docker, Podman, Kubernetes, Apptainer };

struct NvidiaSoftware {
  std::string module_version;  // empty if the kernel module is not loaded
  std::string library_path;    // empty if it is in none of the usual folders
  std::string library_version;
  std::string capabilities;  // NVIDIA_DRIVER_CAPABILITIES
};

struct Installation {
  std::vector<BusGpu> gpus;
  std::vector<DeviceNode> nodes;
  NvidiaSoftware nvidia;
  Container container = Container::None;
  bool secure_boot = false;
};

}  // namespace gpuwhy::inline model
