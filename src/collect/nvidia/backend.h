#pragma once

#include "collect/backend.h"

namespace gpuwhy::collect {

Result<std::unique_ptr<GpuBackend>> open_nvidia(const SamplerSetup& setup, CallMark& mark);

}  // namespace gpuwhy::collect
