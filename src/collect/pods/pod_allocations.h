#pragma once

#include "collect/side_reader.h"

namespace gpuwhy::collect {

// Asks the kubelet which pods were given which GPUs. Adds an Allocation for each, and names processes' pods.
std::unique_ptr<SideReader> open_pod_allocations(const LiveOptions& options, const os::Clock& clock,
                                                 const std::string& host);

}  // namespace gpuwhy::collect
