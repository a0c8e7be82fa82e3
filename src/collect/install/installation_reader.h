#pragma once

#include <string>

#include "model/hardware/installation.h"

namespace gpuwhy::collect {

// Opens no device and loads no library, so it cannot hang in a driver or wake a GPU.
Installation read_installation(const std::string& sysroot);

}  // namespace gpuwhy::collect
