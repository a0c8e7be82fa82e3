#pragma once

#include <string>
#include <vector>

#include "model/hardware/topology.h"

namespace gpuwhy::collect {

// Finds these GPUs, in this order, and the network adapters in sysfs. None of the files wakes a sleeping device.
Topology read_topology(const std::vector<EntityPtr>& gpus, const std::string& sysroot);

}  // namespace gpuwhy::collect
