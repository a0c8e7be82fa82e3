#pragma once

#include <string>

#include "base/result.h"

namespace gpuwhy::app {

struct LocalGpu {
  std::string name;
  size_t count = 0;  // of those that a job may use
};

// The model of GPU that a job started from this shell would run on. Fails if there is none, or more than one model.
Result<LocalGpu> find_local_gpu();

}  // namespace gpuwhy::app
