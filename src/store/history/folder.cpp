#include "store/history/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

namespace gpuwhy::store {
namespace {

constexpr const char* kLockName = "gpuwhy.lock";
constexpr const char* kDraftName = "gpuwhy.draft";
constexpr mode_t kPrivate = S_IRUSR | S_IWUSR;

}  // namespace

bool is_removed(const os::UniqueFd& file) {
  struct stat info{};
  return fstat(file.get(), &info) == 0 && info.st_nlink == 0;
}

Result<HistoryFolder> HistoryFolder::lock(const std::string& path) {
  HistoryFolder folder;
  folder.path_ = path;
  if (auto locked = folder.renew_lock(); !locked) return fail(locked.error());
  folder.discard_draft();
  return folder;
}

Result<> HistoryFolder::renew_lock() {
  if (lock_ && !is_removed(lock_)) return {};
  constexpr int kHow = O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC;
  os::UniqueFd file(os::make_folders(path_) ? open(path_of(kLockName).c_str(), kHow, kPrivate) : -1);
  if (!file) return fail("cannot keep a history in {}: {}", path_, os::system_error_text());
  // The kernel lets go of it when the process dies, however it does.
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK)
      return fail("another gpuwhy keeps the history in {}. Stop it, or choose another --state-dir.", path_);
    return fail("cannot lock the history in {}: {}. Choose a --state-dir on a local disk.", path_,
                os::system_error_text());
  }
  lock_ = std::move(file);
  return {};
}

Result<os::UniqueFd> HistoryFolder::create(const std::string& name) const {
  os::UniqueFd file(open(path_of(name).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, kPrivate));
  if (!file) return fail(Error{os::system_error_text()});
  inspect(name);
  return file;
}

Result<os::UniqueFd> HistoryFolder::create_draft() const {
  discard_draft();
  return create(kDraftName);
}

Result<> HistoryFolder::publish_draft(const os::UniqueFd& draft, const std::string& name) const {
  if (fdatasync(draft.get()) != 0 || rename(path_of(kDraftName).c_str(), path_of(name).c_str()) != 0)
    return fail(Error{os::system_error_text()});
  // The new name must outlast a power cut before the file that it replaces is removed.
  fsync(os::open_for_reading(path_).get());
  return {};
}

void HistoryFolder::discard_draft() const { remove(kDraftName); }

void HistoryFolder::remove(const std::string& name) const { unlink(path_of(name).c_str()); }

int64_t HistoryFolder::inspect(const std::string& name) const {
  const std::string path = path_of(name);
  struct stat folder{};
  struct stat file{};
  if (stat(path_.c_str(), &folder) != 0 || lstat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return 0;
  const bool shared = (folder.st_mode & S_IRGRP) != 0;
  const mode_t mode = kPrivate | (shared ? S_IRGRP : 0);
  if ((file.st_mode & ALLPERMS) == mode && (!shared || file.st_gid == folder.st_gid)) return file.st_size;
  // By a descriptor, so that a link put in the file's place leads nowhere.
  const os::UniqueFd handle(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!handle) return file.st_size;
  const bool has_the_group = !shared || file.st_gid == folder.st_gid || fchown(handle.get(), -1, folder.st_gid) == 0;
  fchmod(handle.get(), has_the_group ? mode : kPrivate);
  return file.st_size;
}

}  // namespace gpuwhy::store
