#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"

namespace gpuwhy::os {

// Owns a file descriptor. Everything that makes one sets close-on-exec.
class UniqueFd {
 public:
  UniqueFd() = default;
  explicit UniqueFd(int fd) : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  UniqueFd& operator=(UniqueFd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~UniqueFd() { reset(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  void reset();

 private:
  int fd_ = -1;
};

// errno in words.
std::string system_error_text();

// On failure errno says why.
UniqueFd open_for_reading(const std::string& path);
std::optional<std::string> read_file(const std::string& path, size_t limit = size_t{1} << 20);
std::optional<std::string> read_link(const std::string& path);
bool path_exists(const std::string& path);
bool is_folder(const std::string& path);

// A short file without the spaces and line end around it. Empty if it cannot be read.
std::string read_line(const std::string& path);

// Names in a folder, unsorted; none if it cannot be read.
std::vector<std::string> list_folder(const std::string& path);

// Creates a file for output; "-" is standard output. A file with something in it is kept unless `replace` is set.
Result<UniqueFd> create_output(const std::string& path, bool replace);

// Fails if writing to `path` would destroy something: a file that may not be replaced, or the one being read.
Result<> check_output(const std::string& path, bool replace, const std::string& being_read = "");

Result<> write_all(int fd, std::string_view bytes);

// Two connected ends for talking to a child process.
Result<std::pair<UniqueFd, UniqueFd>> socket_pair();

// Closes every descriptor from `first` up, except `keep`.
void close_from(int first, int keep = -1);

// With its parents, for this user alone. True if it is there already. On failure errno says why.
bool make_folders(const std::string& path);

struct FileSystemSpace {
  double used_bytes;
  double size_bytes;
};
std::optional<FileSystemSpace> space_at(const std::string& path);

// 0 if there is no such file.
int64_t file_size(const std::string& path);

}  // namespace gpuwhy::os
