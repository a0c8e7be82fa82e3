#include "os/posix/descriptor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/text.h"
#include "os/file.h"

namespace gpuwhy::os {

void UniqueFd::reset() {
  const int saved = errno;  // callers look at errno after the handle of a failed read has gone
  if (fd_ >= 0) close(std::exchange(fd_, -1));
  errno = saved;
}

std::string system_error_text() { return std::strerror(errno); }

UniqueFd open_for_reading(const std::string& path) { return UniqueFd(open(path.c_str(), O_RDONLY | O_CLOEXEC)); }

Result<> write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd writable{fd, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return fail(Error{system_error_text()});
    }
  }
  return {};
}

bool is_unlinked(const UniqueFd& file) {
  struct stat info{};
  return fstat(file.get(), &info) == 0 && info.st_nlink == 0;
}

Result<std::pair<UniqueFd, UniqueFd>> socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return fail(Error{system_error_text()});
  return std::pair{UniqueFd(ends[0]), UniqueFd(ends[1])};
}

void close_from(int first, int kept) {
  // close_range() needs Linux 5.9, and clusters run older kernels.
  for (const std::string& name : list_folder("/proc/self/fd")) {
    if (const auto fd = parse_integer(name); fd && *fd >= first && *fd != kept) close(static_cast<int>(*fd));
  }
}

}  // namespace gpuwhy::os
