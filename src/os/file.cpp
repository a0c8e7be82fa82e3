#include "os/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/text.h"

namespace gpuwhy::os {

void UniqueFd::reset() {
  const int saved = errno;  // callers look at errno after the handle of a failed read has gone
  if (fd_ >= 0) close(std::exchange(fd_, -1));
  errno = saved;
}

std::string system_error_text() { return std::strerror(errno); }

UniqueFd open_for_reading(const std::string& path) { return UniqueFd(open(path.c_str(), O_RDONLY | O_CLOEXEC)); }

std::optional<std::string> read_file(const std::string& path, size_t limit) {
  const UniqueFd file = open_for_reading(path);
  if (!file) return std::nullopt;
  std::string content;
  std::array<char, 4096> chunk;
  while (content.size() < limit) {
    const ssize_t size = read(file.get(), chunk.data(), std::min(chunk.size(), limit - content.size()));
    if (size == 0) break;
    if (size > 0) content.append(chunk.data(), size);
    if (size < 0 && errno != EINTR) return std::nullopt;
  }
  return content;
}

std::optional<std::string> read_link(const std::string& path) {
  std::array<char, 4096> target;
  const ssize_t size = readlink(path.c_str(), target.data(), target.size());
  if (size < 0) return std::nullopt;
  return std::string(target.data(), size);
}

bool path_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool is_folder(const std::string& path) {
  struct stat info{};
  return stat(path.c_str(), &info) == 0 && S_ISDIR(info.st_mode);
}

std::string read_line(const std::string& path) { return std::string(trim(read_file(path, 4096).value_or(""))); }

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  DIR* folder = opendir(path.c_str());
  if (folder == nullptr) return names;
  while (const dirent* entry = readdir(folder)) {
    if (!is_one_of(entry->d_name, {".", ".."})) names.emplace_back(entry->d_name);
  }
  closedir(folder);
  return names;
}

Result<> check_output(const std::string& path, bool replace, const std::string& being_read) {
  struct stat info{};
  if (path == "-" || stat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode) || info.st_size == 0) return {};
  struct stat input{};
  const int found = being_read == "-" ? fstat(STDIN_FILENO, &input) : stat(being_read.c_str(), &input);
  if (found == 0 && input.st_dev == info.st_dev && input.st_ino == info.st_ino) {
    return fail("{} is the file being read. Choose another name.", path);
  }
  if (replace) return {};
  return fail("{} already exists. Choose another name, or pass --force to replace it.", path);
}

Result<UniqueFd> create_output(const std::string& path, bool replace) {
  constexpr int kFlags = O_WRONLY | O_CREAT | O_CLOEXEC;
  UniqueFd file(path == "-" ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)
                            : open(path.c_str(), kFlags | (replace ? O_TRUNC : O_EXCL), 0666));
  if (!file && errno == EEXIST) {
    // An empty file (from mktemp), a pipe or a device holds nothing to lose.
    if (auto free = check_output(path, false); !free) return fail(free.error());
    file = UniqueFd(open(path.c_str(), kFlags | O_APPEND, 0666));
  }
  if (!file) return fail("cannot write {}: {}", path, system_error_text());
  return file;
}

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

Result<std::pair<UniqueFd, UniqueFd>> socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return fail(Error{system_error_text()});
  return std::pair{UniqueFd(ends[0]), UniqueFd(ends[1])};
}

void close_from(int first, int keep) {
  // close_range() needs Linux 5.9, and clusters run older kernels.
  for (const std::string& name : list_folder("/proc/self/fd")) {
    if (const auto fd = parse_integer(name); fd && *fd >= first && *fd != keep) close(static_cast<int>(*fd));
  }
}

bool make_folders(const std::string& path) {
  for (size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    const std::string folder = path.substr(0, end);
    if (!is_folder(folder) && mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) return false;
  }
  return true;
}

std::optional<FileSystemSpace> space_at(const std::string& path) {
  struct statvfs info{};
  if (statvfs(path.c_str(), &info) != 0 || info.f_blocks == 0) return std::nullopt;
  const auto bytes = [&](fsblkcnt_t blocks) {
    return static_cast<double>(blocks) * static_cast<double>(info.f_frsize);
  };
  return FileSystemSpace{bytes(info.f_blocks - info.f_bfree), bytes(info.f_blocks)};
}

int64_t file_size(const std::string& path) {
  struct stat info{};
  return stat(path.c_str(), &info) == 0 ? info.st_size : 0;
}

}  // namespace gpuwhy::os
