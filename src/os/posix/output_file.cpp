#include "os/output_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "os/posix/descriptor_output.h"

namespace gpuwhy::os {
namespace {

class DescriptorOutput final : public OutputFile {
 public:
  explicit DescriptorOutput(UniqueFd file) : file_(std::move(file)) {}

  Result<> write(std::string_view bytes) override { return write_all(file_.get(), bytes); }

  Result<> sync() override {
    if (fdatasync(file_.get()) != 0 && errno != EINVAL && errno != EROFS) return fail(Error{system_error_text()});
    return {};
  }

  Result<> truncate(int64_t size) override {
    if (ftruncate(file_.get(), size) != 0) return fail(Error{system_error_text()});
    return {};
  }

  bool is_removed() const override { return is_unlinked(file_); }

 private:
  UniqueFd file_;
};

// Two ranks that are given one name would mix their bytes. A file system with no locks lets both through.
bool is_being_written(const UniqueFd& file, const struct stat& opened, const std::string& path) {
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0) return errno == EWOULDBLOCK;
  // The other may just have put a private file in this one's place.
  struct stat named{};
  return stat(path.c_str(), &named) == 0 && named.st_ino != opened.st_ino;
}

}  // namespace

std::unique_ptr<OutputFile> output_to(UniqueFd file) { return std::make_unique<DescriptorOutput>(std::move(file)); }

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

Result<UniqueFd> open_output(const std::string& path, bool replace) {
  constexpr int kFlags = O_WRONLY | O_CREAT | O_CLOEXEC;
  UniqueFd file(path == "-" ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)
                            : open(path.c_str(), kFlags | (replace ? 0 : O_EXCL), 0666));
  if (!file && errno == EEXIST) {
    // An empty file (from mktemp), a pipe or a device holds nothing to lose.
    if (auto free = check_output(path, false); !free) return fail(free.error());
    file = UniqueFd(open(path.c_str(), kFlags | O_APPEND, 0666));
  }
  if (!file) return fail("cannot write {}: {}", path, system_error_text());
  struct stat info{};
  if (path == "-" || fstat(file.get(), &info) != 0 || !S_ISREG(info.st_mode)) return file;
  if (is_being_written(file, info, path))
    return fail("another process is writing {}. For a file for each rank, put %r in the name.", path);
  if (replace && ftruncate(file.get(), 0) != 0) return fail("cannot write {}: {}", path, system_error_text());
  return file;
}

Result<std::unique_ptr<OutputFile>> create_output(const std::string& path, bool replace) {
  return open_output(path, replace).map(output_to);
}

Result<> append_to_file(const std::string& path, std::string_view bytes) {
  const UniqueFd file(open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
  return file ? write_all(file.get(), bytes) : fail(Error{system_error_text()});
}

}  // namespace gpuwhy::os
