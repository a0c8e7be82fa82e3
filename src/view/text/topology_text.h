#pragma once

#include <string>

#include "model/hardware/topology.h"
#include "os/console.h"

namespace gpuwhy::view {

// An aligned table, with the meaning of the codes in it.
std::string topology_text(const Topology& topology, const os::Display& display);

// The tab-separated matrix of `nvidia-smi topo -m`.
std::string topology_matrix(const Topology& topology);

}  // namespace gpuwhy::view
