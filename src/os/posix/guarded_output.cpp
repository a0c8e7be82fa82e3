#include "os/guarded_output.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <utility>

#include "os/console.h"
#include "os/file.h"
#include "os/posix/descriptor_output.h"

namespace gpuwhy::os {
namespace {

constexpr mode_t kOthers = S_IRWXG | S_IRWXO;

// Whether a new file in its place would be the same to everyone, but for those who hold the old one open.
bool is_replaceable(const std::string& path, const struct stat& file, bool is_new) {
  struct stat named{};
  if (lstat(path.c_str(), &named) != 0 || named.st_dev != file.st_dev || named.st_ino != file.st_ino) return false;
  return is_new || (file.st_uid == geteuid() && file.st_nlink == 1 &&
                    getxattr(path.c_str(), "system.posix_acl_access", nullptr, 0) < 0);
}

// Nothing if that cannot be done, as in a folder that is not writable or for a file that is a mount point.
UniqueFd replace_by_private_file(const std::string& path, const struct stat& old) {
  std::string name = path.substr(0, path.rfind('/') + 1) + ".gpuwhy-XXXXXX";
  UniqueFd file(mkostemp(name.data(), O_CLOEXEC));
  if (!file) return {};
  flock(file.get(), LOCK_EX | LOCK_NB);  // as open_output() has locked the old one
  if (fchown(file.get(), -1, old.st_gid) == 0 && rename(name.c_str(), path.c_str()) == 0) return file;
  unlink(name.c_str());
  return {};
}

// Of an empty file. Returns the mode that it had, if that let anyone else in: all that the umask, the folder's ACL or
// an earlier chmod had to say.
std::optional<mode_t> shut_out_others(UniqueFd& file, const std::string& path, bool is_new) {
  struct stat info{};
  if (fstat(file.get(), &info) != 0 || !S_ISREG(info.st_mode) || (info.st_mode & kOthers) == 0) return std::nullopt;
  if (is_replaceable(path, info, is_new)) {
    if (UniqueFd fresh = replace_by_private_file(path, info)) file = std::move(fresh);
  }
  fchmod(file.get(), info.st_mode & S_IRWXU);
  return info.st_mode & ACCESSPERMS;
}

// One whose mode we cannot change.
bool is_anothers_file(const std::string& path) {
  struct stat info{};
  return geteuid() != 0 && stat(path.c_str(), &info) == 0 && S_ISREG(info.st_mode) && info.st_uid != geteuid();
}

class GuardedDescriptor final : public GuardedOutput {
 public:
  GuardedDescriptor(UniqueFd file, std::string path, bool is_new, bool has_old_content,
                    std::optional<mode_t> usual_mode)
      : path_(std::move(path)),
        is_new_(is_new),
        has_old_content_(has_old_content),
        usual_mode_(usual_mode),
        descriptor_(file.get()),
        output_(output_to(std::move(file))) {}

  ~GuardedDescriptor() override {
    if (usual_mode_ && !is_private_) fchmod(descriptor_, *usual_mode_);
  }

  Result<> keep_private() override {
    struct stat info{};
    if (is_private_ || fstat(descriptor_, &info) != 0 || !S_ISREG(info.st_mode)) return {};
    fchmod(descriptor_, info.st_mode & S_IRWXU);
    if (fstat(descriptor_, &info) == 0 && (info.st_mode & S_IROTH) != 0) {
      if (path_ != "-" && !is_new_ && info.st_uid != geteuid())
        return fail("it would show other users' command lines to everyone, and only its owner can change its mode");
      // As on a FAT disk, or a Windows drive under WSL.
      tell(sprint("{} holds other users' command lines, and cannot be made private.",
                  path_ == "-" ? "the output" : path_));
    }
    is_private_ = true;
    return {};
  }

  Result<> write(std::string_view bytes) override {
    if (auto emptied = std::exchange(has_old_content_, false) ? truncate(0) : Result<>(); !emptied) return emptied;
    return output_->write(bytes);
  }

  Result<> sync() override { return output_->sync(); }
  Result<> truncate(int64_t size) override { return output_->truncate(size); }
  bool is_removed() const override { return output_->is_removed(); }

 private:
  std::string path_;
  bool is_new_;
  bool has_old_content_;
  bool is_private_ = false;
  std::optional<mode_t> usual_mode_;
  int descriptor_;  // output_'s
  std::unique_ptr<OutputFile> output_;
};

}  // namespace

Result<std::unique_ptr<GuardedOutput>> create_guarded_output(const std::string& path, bool replace,
                                                             bool may_be_private) {
  const bool is_new = !path_exists(path);
  // Another user's file may yet be refused, so it keeps its content until the first write.
  if (replace && may_be_private && path != "-" && is_anothers_file(path)) {
    UniqueFd theirs(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (theirs) return std::make_unique<GuardedDescriptor>(std::move(theirs), path, false, true, std::nullopt);
  }
  auto file = open_output(path, replace);
  if (!file) return fail(file.error());
  const auto usual_mode = may_be_private && path != "-" ? shut_out_others(*file, path, is_new) : std::nullopt;
  return std::make_unique<GuardedDescriptor>(std::move(*file), path, is_new, false, usual_mode);
}

}  // namespace gpuwhy::os
