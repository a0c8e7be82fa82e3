#pragma once

#include "base/time.h"

namespace gpuwhy::os {

// What this machine's wall clock showed at `utc`, by TZ or /etc/localtime.
Time in_local_zone(Time utc);

}  // namespace gpuwhy::os
