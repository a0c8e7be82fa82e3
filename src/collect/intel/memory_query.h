#pragma once

#include "collect/drm/cards.h"
#include "collect/drm/sysfs.h"

namespace gpuwhy::collect::intel {

struct DeviceMemory {
  Measured total = absent();
  Measured used = absent();
};

// sysfs does not have these, so the render node is opened for a moment and asked. That wakes a sleeping GPU.
DeviceMemory query_memory(const drm::Card& card, const drm::Sysfs& device, const std::string& sysroot);

}  // namespace gpuwhy::collect::intel
