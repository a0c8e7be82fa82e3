#pragma once

#include <string>
#include <string_view>

#include "collect/drm/cards.h"
#include "collect/drm/sysfs.h"

namespace gpuwhy::collect::drm {

// The name that it is sold under, or else `maker` and its PCI ID.
std::string product_name(const Card& card, const Sysfs& device, std::string_view maker, const std::string& sysroot);

}  // namespace gpuwhy::collect::drm
