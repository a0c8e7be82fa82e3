#include "collect/install/bus_devices.h"

#include <unistd.h>

#include <array>

#include "base/text.h"
#include "os/file.h"
#include "os/posix/descriptor.h"

namespace gpuwhy::collect {
namespace {

// A read that nothing answers gives all ones. Only the vendor's ID is read: some devices mind the rest.
bool reads_all_ones(const std::string& config_path) {
  const os::UniqueFd config = os::open_for_reading(config_path);
  std::array<unsigned char, 2> vendor{};
  return config && read(config.get(), vendor.data(), vendor.size()) == 2 && vendor[0] == 0xFF && vendor[1] == 0xFF;
}

}  // namespace

BusDevices read_bus_devices(const std::vector<BusGpu>& gpus, const std::string& sysroot) {
  BusDevices devices;
  for (const BusGpu& gpu : gpus) {
    const std::string folder = sprint("{}/sys/bus/pci/devices/{}", sysroot, gpu.pci_address);
    BusDevice& device = devices[gpu.pci_address];
    device.model = trim(os::read_file(folder + "/device", 64).value_or(""));
    device.is_virtual = os::read_link(folder + "/physfn").has_value();
    // A virtual function's ID is all ones by design, and a virtual machine may be resetting the GPU that it was given.
    if (!gpu.asleep && !device.is_virtual && is_one_of(gpu.kernel_driver, {"", "nvidia", "amdgpu", "i915", "xe"}))
      device.silent = reads_all_ones(folder + "/config");
  }
  return devices;
}

}  // namespace gpuwhy::collect
