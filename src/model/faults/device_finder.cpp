#include "model/faults/device_finder.h"

#include "base/text.h"

namespace gpuwhy::inline model {
namespace {

// "pci 0000:41:00.0: [10de:2204] type 00 class 0x030000". Class 03 is a display, and 12 an accelerator.
FaultDevice device_enumerated_in(std::string_view message) {
  if (!contains(message, " class 0x")) return FaultDevice::Unknown;
  if (!contains_any(message, {" class 0x03", " class 0x12"})) return FaultDevice::Other;
  if (contains(message, "[10de:")) return FaultDevice::Nvidia;
  if (contains(message, "[1002:")) return FaultDevice::Amd;
  return contains(message, "[8086:") ? FaultDevice::Intel : FaultDevice::Other;
}

FaultDevice device_named_in(std::string_view message) {
  if (message.starts_with("NVRM: ")) return FaultDevice::Nvidia;
  if (message.starts_with("nvme") && contains(message, ": pci function ")) return FaultDevice::Other;
  // A driver's messages begin "DRIVER 0000:41:00.0: ".
  const size_t space = message.substr(0, 24).find(' ');
  if (space == std::string_view::npos || message.size() < space + 14 || message[space + 5] != ':' ||
      message[space + 13] != ':')
    return FaultDevice::Unknown;
  const std::string_view driver = message.substr(0, space);
  if (driver == "pci") return device_enumerated_in(message);
  if (driver == "nvidia" || driver == "nouveau") return FaultDevice::Nvidia;
  if (driver == "amdgpu") return FaultDevice::Amd;
  if (driver == "i915" || driver == "xe") return FaultDevice::Intel;
  return driver == "vfio-pci" ? FaultDevice::Unknown : FaultDevice::Other;
}

}  // namespace

void DeviceFinder::learn_from(std::string_view message) {
  constexpr size_t kMostKnown = 1024;
  const FaultDevice device = device_named_in(message);
  if (device == FaultDevice::Unknown || known_.size() == kMostKnown) return;
  const std::string address = pci_address_within(message);
  if (address.empty()) return;
  FaultDevice& known = known_.try_emplace(address, device).first->second;
  if (device != FaultDevice::Other) known = device;
}

FaultDevice DeviceFinder::at(const std::string& address) const {
  // A card is function 0 of device 0 behind a port. What is on bus 0 is part of the chipset or the CPU, and the
  // graphics there often fault harmlessly as the machine starts.
  if (!address.ends_with(":00.0") || address.ends_with(":00:00.0")) return FaultDevice::Other;
  const auto found = known_.find(address);
  return found == known_.end() ? FaultDevice::Unknown : found->second;
}

}  // namespace gpuwhy::inline model
