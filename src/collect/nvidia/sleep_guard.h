#pragma once

#include "collect/backend.h"

namespace gpuwhy::collect::nvml {

// `by_address` asks for GPUs' ids to be their PCI addresses, since they were first seen asleep, with no UUID.
using Attach = Result<std::unique_ptr<GpuBackend>> (*)(const SamplerSetup&, CallMark&, bool by_address);

// On a laptop, starting NVML wakes the GPU, and holding it keeps the GPU awake at a cost of about 6 W. Where the GPUs
// can sleep, this attaches only while one is awake, and lets go when they are idle. Elsewhere it is just `attach`.
Result<std::unique_ptr<GpuBackend>> attach_unless_asleep(Attach attach, const SamplerSetup& setup, CallMark& mark);

}  // namespace gpuwhy::collect::nvml
