#pragma once

#include <map>
#include <string>

namespace gpuwhy::inline model {

// What sysfs tells of a GPU's state, beyond its being there.
struct BusDevice {
  std::string model;        // its PCI device ID
  bool is_virtual = false;  // an SR-IOV function of another
  bool silent = false;      // it is still listed, but no longer answers on the bus
};

using BusDevices = std::map<std::string, BusDevice>;  // by PCI address

}  // namespace gpuwhy::inline model
