#pragma once

#include <string>
#include <vector>

#include "model/hardware/bus_device.h"
#include "model/hardware/installation.h"

namespace gpuwhy::collect {

// Wakes none of them.
BusDevices read_bus_devices(const std::vector<BusGpu>& gpus, const std::string& sysroot);

}  // namespace gpuwhy::collect
