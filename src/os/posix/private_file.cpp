#include "os/private_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "os/posix/descriptor_output.h"

namespace gpuwhy::os {
namespace {

constexpr mode_t kPrivate = S_IRUSR | S_IWUSR;

class Flock final : public LockFile {
 public:
  explicit Flock(UniqueFd file) : file_(std::move(file)) {}

  Result<bool> try_lock() override {
    if (flock(file_.get(), LOCK_EX | LOCK_NB) == 0) return true;
    if (errno == EWOULDBLOCK) return false;
    return fail(Error{system_error_text()});
  }

  bool is_removed() const override { return is_unlinked(file_); }

 private:
  UniqueFd file_;
};

}  // namespace

Result<std::unique_ptr<OutputFile>> create_private_file(const std::string& path) {
  UniqueFd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, kPrivate));
  if (!file) return fail(Error{system_error_text()});
  return output_to(std::move(file));
}

Result<> rename_in_folder(const std::string& folder, const std::string& name, const std::string& new_name) {
  if (rename((folder + "/" + name).c_str(), (folder + "/" + new_name).c_str()) != 0)
    return fail(Error{system_error_text()});
  fsync(open_for_reading(folder).get());
  return {};
}

int64_t match_folder_permissions(const std::string& folder_path, const std::string& name) {
  const std::string path = folder_path + "/" + name;
  struct stat folder{};
  struct stat file{};
  if (stat(folder_path.c_str(), &folder) != 0 || lstat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return 0;
  const bool shared = (folder.st_mode & S_IRGRP) != 0;
  const mode_t mode = kPrivate | (shared ? S_IRGRP : 0);
  if ((file.st_mode & ALLPERMS) == mode && (!shared || file.st_gid == folder.st_gid)) return file.st_size;
  // By a descriptor, so that a link put in the file's place leads nowhere.
  const UniqueFd handle(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!handle) return file.st_size;
  const bool has_the_group = !shared || file.st_gid == folder.st_gid || fchown(handle.get(), -1, folder.st_gid) == 0;
  fchmod(handle.get(), has_the_group ? mode : kPrivate);
  return file.st_size;
}

Result<std::unique_ptr<LockFile>> LockFile::open(const std::string& path) {
  UniqueFd file(::open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, kPrivate));
  if (!file) return fail(Error{system_error_text()});
  return std::make_unique<Flock>(std::move(file));
}

}  // namespace gpuwhy::os
