// Preloaded, it moves the clocks of one program and its children. README.md says how.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <ctime>

namespace {

struct Shift {
  volatile std::int64_t wall_seconds;
  volatile std::int64_t boot_seconds;
};

const Shift* map_shift() noexcept {
  const char* path = std::getenv("CLOCK_SHIFT");
  const int file = path == nullptr ? -1 : open(path, O_RDONLY | O_CLOEXEC);
  void* mapped = mmap(nullptr, sizeof(Shift), PROT_READ, MAP_SHARED, file, 0);
  if (mapped == MAP_FAILED) std::abort();
  close(file);
  return static_cast<const Shift*>(mapped);
}

const Shift* const shift = map_shift();  // null for the calls that a sanitizer makes first

}  // namespace

extern "C" int shifted_clock_gettime(clockid_t clock, timespec* time) __asm__("clock_gettime");

int shifted_clock_gettime(clockid_t clock, timespec* time) {
  const auto result = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  if (result != 0 || shift == nullptr) return result;
  if (clock == CLOCK_REALTIME) time->tv_sec += shift->wall_seconds;
  if (clock == CLOCK_BOOTTIME) time->tv_sec += shift->boot_seconds;
  return result;
}
