#include "os/clock.h"

#include <ctime>

namespace gpuwhy::os {
namespace {

Duration read_clock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return std::chrono::seconds{now.tv_sec} + Duration{now.tv_nsec / 1000};
}

}  // namespace

Time wall_time() { return Time{read_clock(CLOCK_REALTIME)}; }

Duration uptime() { return read_clock(CLOCK_BOOTTIME); }

Duration thread_cpu_time() { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

void sleep_for(Duration duration) {
  if (duration <= 0s) return;
  const timespec length{duration.count() / 1'000'000, duration.count() % 1'000'000 * 1000};
  nanosleep(&length, nullptr);
}

}  // namespace gpuwhy::os
