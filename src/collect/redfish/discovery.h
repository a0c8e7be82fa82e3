#pragma once

#include <functional>
#include <vector>

#include "collect/redfish/resources.h"
#include "collect/redfish/session.h"

namespace gpuwhy::collect::redfish {

using TakeSensors = std::function<void(const Resource& resource, SensorParts parts)>;

// Finds the fewest resources that hold the machine's sensors, fans and supplies first. It is also the first poll:
// `take` gets the sensors of each as it is found.
std::vector<Resource> discover(Session& session, const TakeSensors& take);

}  // namespace gpuwhy::collect::redfish
