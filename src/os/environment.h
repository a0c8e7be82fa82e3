#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace gpuwhy::os {

// Empty if it is not set.
std::string_view environment_variable(const char* name);

// For when empty is not the same as unset.
std::optional<std::string> environment_variable_if_set(const char* name);

// All of them, as NAME=VALUE with a NUL after each.
std::string environment_block();

void set_environment_variable(const char* name, const std::string& value);

// GPUWHY_HOST, since a container's own name is not its machine's; or else the kernel's name for it. Printable.
std::string host_name();

// Our folder under the XDG ones. Empty if there is no home.
std::string config_folder();
std::string state_folder();

// An empty file that only this user can open, removed with this object.
class TemporaryFile {
 public:
  explicit TemporaryFile(std::string_view purpose);
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile();

  // Empty if it could not be made.
  const std::string& path() const { return path_; }

  void leave_behind() { path_.clear(); }

 private:
  std::string path_;
};

// A folder in /tmp that only this user can open, removed with its files along with this object. It ignores TMPDIR,
// whose path may be too long for a socket.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(std::string_view purpose);
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  // Empty if it could not be made.
  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace gpuwhy::os
