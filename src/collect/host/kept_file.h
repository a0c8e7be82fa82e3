#pragma once

#include <optional>
#include <string>

#include "os/file.h"
#include "os/posix/descriptor.h"

namespace gpuwhy::collect {

// A file in /proc or /sys that is read at every tick. Keeping it open makes that three times cheaper, and a file
// under /proc/PID then never turns into another process's.
class KeptFile {
 public:
  KeptFile() = default;
  explicit KeptFile(std::string path) : path_(std::move(path)) {}

  std::optional<std::string> read();

  // Whether the last read failed for lack of permission.
  bool denied() const { return denied_; }

 private:
  std::string path_;
  os::UniqueFd file_;
  bool denied_ = false;
};

}  // namespace gpuwhy::collect
