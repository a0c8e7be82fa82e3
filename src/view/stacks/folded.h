#pragma once

#include <string>

#include "base/result.h"
#include "model/source.h"
#include "view/stacks/profile_log.h"

namespace gpuwhy::view {

enum class FoldedTime : uint8_t { GpuIdle, All };

// Sorted lines of "outer (file:line);inner (file:line) MILLISECONDS", as flamegraph.pl and speedscope read them. It is
// empty if there was no such time. With no stacks at all it fails, and says how to get them.
Result<std::string> folded_stacks(const ProfileLog& log, FoldedTime which, const SourceInfo& source);

}  // namespace gpuwhy::view
