#include "os/environment.h"

#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdlib>

#include "base/safe_text.h"
#include "os/file.h"
#include "os/posix/descriptor.h"

namespace gpuwhy::os {
namespace {

// The specification has a relative path ignored.
std::string xdg_folder(const char* variable, std::string_view under_home) {
  if (const auto folder = environment_variable(variable); folder.starts_with('/')) return sprint("{}/gpuwhy", folder);
  const auto home = environment_variable("HOME");
  return home.empty() ? "" : sprint("{}/{}/gpuwhy", home, under_home);
}

}  // namespace

std::string_view environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::optional<std::string> environment_variable_if_set(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

std::string environment_block() {
  std::string block;
  for (char** entry = environ; *entry != nullptr; ++entry) block.append(*entry).push_back('\0');
  return block;
}

void set_environment_variable(const char* name, const std::string& value) { setenv(name, value.c_str(), 1); }

std::string host_name() {
  if (const auto given = environment_variable("GPUWHY_HOST"); !given.empty()) return printable(given);
  utsname system{};
  return uname(&system) == 0 ? printable(system.nodename) : "";
}

std::string config_folder() { return xdg_folder("XDG_CONFIG_HOME", ".config"); }

std::string state_folder() { return xdg_folder("XDG_STATE_HOME", ".local/state"); }

TemporaryFile::TemporaryFile(std::string_view purpose) {
  for (const std::string_view folder : {environment_variable("TMPDIR"), std::string_view("/tmp")}) {
    std::string path = sprint("{}/gpuwhy-{}-XXXXXX", folder, purpose);
    if (!folder.starts_with('/') || !UniqueFd(mkostemp(path.data(), O_CLOEXEC))) continue;
    path_ = std::move(path);
    return;
  }
}

TemporaryFile::~TemporaryFile() {
  if (!path_.empty()) unlink(path_.c_str());
}

TemporaryFolder::TemporaryFolder(std::string_view purpose) : path_(sprint("/tmp/gpuwhy-{}-XXXXXX", purpose)) {
  if (mkdtemp(path_.data()) == nullptr) path_.clear();
}

TemporaryFolder::~TemporaryFolder() {
  if (path_.empty()) return;
  for (const std::string& name : list_folder(path_)) remove_file(sprint("{}/{}", path_, name));
  rmdir(path_.c_str());
}

}  // namespace gpuwhy::os
