#pragma once

#include <string_view>

#include "machine/pick/allocation.h"

namespace gpuwhy::app {

// What this process's environment says about that vendor's GPUs.
machine::JobEnvironment read_job_environment(std::string_view vendor);

}  // namespace gpuwhy::app
