#pragma once

#include <string>
#include <vector>

#include "model/hardware/installation.h"

namespace gpuwhy::collect {

// The nodes that jobs on these GPUs need, and whether this process could open them. It opens none.
std::vector<DeviceNode> read_device_nodes(const std::vector<BusGpu>& gpus, const std::string& sysroot);

}  // namespace gpuwhy::collect
