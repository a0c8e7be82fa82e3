#pragma once

#include <string>
#include <vector>

#include "model/sample.h"

namespace gpuwhy::collect::nvml {

// Jetsons before Thor have another kernel driver, for which NVML can report success with zeros and made-up PIDs.
// Takes the load from sysfs, and leaves out what cannot be true.
void correct_for_jetson(Observation& gpu, std::vector<Observation>& clients, const std::string& sysroot, Time now);

}  // namespace gpuwhy::collect::nvml
