#pragma once

#include "base/json_writer.h"
#include "view/stacks/profile_log.h"

namespace gpuwhy::view {

// The stacks of the GPUs' idle time, for a flame graph of each job. Its size is bounded. Omitted if there are none.
Json flames_json(const ProfileLog& log);

}  // namespace gpuwhy::view
