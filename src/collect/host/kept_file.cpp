#include "collect/host/kept_file.h"

#include <unistd.h>

#include <array>
#include <cerrno>

#include "os/posix/descriptor.h"

namespace gpuwhy::collect {

std::optional<std::string> KeptFile::read() {
  // Half of the usual limit on open files. Beyond it, files are opened anew each time.
  constexpr int kHighestKeptFd = 512;
  if (!file_) file_ = os::open_for_reading(path_);
  std::string content;
  std::array<char, 4096> chunk;
  ssize_t size = -1;
  while (file_ && (size = pread(file_.get(), chunk.data(), chunk.size(), static_cast<off_t>(content.size()))) > 0) {
    content.append(chunk.data(), size);
    // The kernel stops short of a full page only at the end, or before a line that would not fit.
    if (static_cast<size_t>(size) < chunk.size() / 2) break;
  }
  denied_ = size < 0 && (errno == EACCES || errno == EPERM);
  if (file_.get() > kHighestKeptFd) file_.reset();
  if (size < 0) return std::nullopt;
  return content;
}

}  // namespace gpuwhy::collect
