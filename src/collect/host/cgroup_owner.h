#pragma once

#include <string_view>

#include "model/entity.h"

namespace gpuwhy::collect {

// The container, pod UID and Slurm job that the text of /proc/PID/cgroup names. Of nested containers, the innermost.
// From Slurm 26.05 on, the job is an opaque SLUID and not its number.
Owner owner_from_cgroups(std::string_view membership);

}  // namespace gpuwhy::collect
