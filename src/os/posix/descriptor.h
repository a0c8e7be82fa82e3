#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "base/result.h"

// For os/posix/ and for collect/, which reads Linux's own files. Here, what in os/file.h gives no reason for a failure
// leaves it in errno.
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

Result<> write_all(int fd, std::string_view bytes);

// Whether an open file has lost its name.
bool is_unlinked(const UniqueFd& file);

// Two connected ends for talking to a child process.
Result<std::pair<UniqueFd, UniqueFd>> socket_pair();

// Closes every descriptor from `first` up, but for `kept`.
void close_from(int first, int kept = -1);

}  // namespace gpuwhy::os
