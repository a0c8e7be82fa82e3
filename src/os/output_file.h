#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"

namespace gpuwhy::os {

// A file, pipe or device that is open for writing, with no buffer. A failure has only the system's reason, such as
// "No space left on device".
class OutputFile {
 public:
  virtual ~OutputFile() = default;

  virtual Result<> write(std::string_view bytes) = 0;

  // Waits for the disk. NFS reports a full disk only now. Pipes and devices have nothing to wait for.
  virtual Result<> sync() = 0;

  virtual Result<> truncate(int64_t size) = 0;

  // Whether someone has deleted it since it was opened.
  virtual bool is_removed() const = 0;
};

// Creates the file that a user named; "-" is standard output. A file with something in it is kept unless `replace` is
// set.
Result<std::unique_ptr<OutputFile>> create_output(const std::string& path, bool replace);

// Fails if writing to `path` would destroy something: a file that may not be replaced, or the one being read.
Result<> check_output(const std::string& path, bool replace, const std::string& being_read = "");

// Makes the file if need be. What several processes append at once is not mixed. A failure has only the system's
// reason.
Result<> append_to_file(const std::string& path, std::string_view bytes);

}  // namespace gpuwhy::os
