#pragma once

#include "base/time.h"

namespace gpuwhy::os {

Time wall_time();

// Time since boot, suspend included.
Duration uptime();

// What the calling thread has used.
Duration thread_cpu_time();

// The timeline of live readings: it starts at the wall clock and then never steps, whatever NTP or a user does.
// Processes that share `boot` share the timeline.
struct Clock {
  Time boot = wall_time() - uptime();

  Time now() const { return boot + uptime(); }
};

// Returns early when a signal arrives.
void sleep_for(Duration duration);

}  // namespace gpuwhy::os
