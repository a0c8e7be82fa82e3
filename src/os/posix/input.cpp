#include "os/input.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "os/clock.h"
#include "os/posix/descriptor.h"
#include "os/signals.h"

namespace gpuwhy::os {
namespace {

constexpr Duration kLookAgainAfter = 200ms;

class FileStream final : public ByteStream {
 public:
  FileStream(std::string name, UniqueFd file, const struct stat& info, std::optional<Follow> follow,
             bool can_be_stopped)
      : name_(std::move(name)),
        file_(std::move(file)),
        is_file_(S_ISREG(info.st_mode)),
        size_(info.st_size),
        follows_(follow && is_file_),
        can_be_stopped_(can_be_stopped) {
    if (follow && follow->length) follow_until_ = uptime() + *follow->length;
  }

  Result<size_t> read(char* destination, size_t room) override {
    while (!can_be_stopped_ || !stop_requested()) {
      if (follow_until_ && is_dry()) {
        if (uptime() >= *follow_until_) break;
        // A read of a pipe would not come back in time.
        if (!is_file_ && !wait_for_bytes(kLookAgainAfter)) continue;
      }
      const ssize_t got = ::read(file_.get(), destination, room);
      if (got < 0 && errno != EINTR) return fail("cannot read {}: {}", name_, system_error_text());
      if (got < 0) continue;
      offset_ += got;
      if (got > 0 || !follows_) return static_cast<size_t>(got);
      if (!start_over_if_replaced()) sleep_for(kLookAgainAfter);
    }
    return 0;
  }

  bool is_dry() const override {
    struct stat now{};
    return is_file_ ? follows_ && fstat(file_.get(), &now) == 0 && now.st_size <= offset_ : !wait_for_bytes({});
  }

  std::optional<double> fraction_read() const override {
    if (!is_file_ || follows_ || size_ == 0) return std::nullopt;
    return std::min(1.0, static_cast<double>(offset_) / static_cast<double>(size_));
  }

  std::vector<std::string> notes() const override {
    if (!replaced_) return {};
    return {sprint("{} was replaced or emptied meanwhile. Reading continued from its new start.", name_)};
  }

 private:
  bool wait_for_bytes(Duration patience) const {
    pollfd readable{file_.get(), POLLIN, 0};
    return poll(&readable, 1, static_cast<int>(patience.count() / 1000)) > 0;
  }

  // As logrotate does, or a logger that is started again.
  bool start_over_if_replaced() {
    struct stat ours{};
    struct stat named{};
    if (fstat(file_.get(), &ours) != 0) return false;
    if (ours.st_size < offset_) {
      lseek(file_.get(), 0, SEEK_SET);
    } else if (stat(name_.c_str(), &named) == 0 && S_ISREG(named.st_mode) && named.st_ino != ours.st_ino) {
      UniqueFd replacement = open_for_reading(name_);
      if (!replacement) return false;
      file_ = std::move(replacement);
    } else {
      return false;
    }
    offset_ = 0;
    replaced_ = true;
    return true;
  }

  std::string name_;
  UniqueFd file_;
  bool is_file_;
  off_t size_;
  bool follows_;
  bool can_be_stopped_;
  std::optional<Duration> follow_until_;
  off_t offset_ = 0;
  bool replaced_ = false;
};

Result<std::unique_ptr<Input>> open_input(const std::string& path, std::optional<Follow> follow, bool can_be_stopped) {
  const std::string name = path == "-" ? "standard input" : path;
  UniqueFd file = path == "-" ? UniqueFd(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)) : open_for_reading(path);
  struct stat info{};
  if (!file || fstat(file.get(), &info) != 0) return fail("cannot open {}: {}", name, system_error_text());
  if (S_ISDIR(info.st_mode)) return fail("{} is a folder; name a recording or a log inside it", path);
  return std::make_unique<Input>(name,
                                 std::make_unique<FileStream>(name, std::move(file), info, follow, can_be_stopped));
}

}  // namespace

Result<std::unique_ptr<Input>> Input::open(const std::string& path, std::optional<Follow> follow) {
  return open_input(path, follow, true);
}

Result<std::unique_ptr<Input>> Input::open_to_its_end(const std::string& path) { return open_input(path, {}, false); }

}  // namespace gpuwhy::os
