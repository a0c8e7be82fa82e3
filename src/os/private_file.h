#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "os/output_file.h"

// The files in which gpuwhy keeps its state. They name users and commands, so they are made for this user alone.
// A failure has only the system's reason.
namespace gpuwhy::os {

// For appending. It never opens a file that is there.
Result<std::unique_ptr<OutputFile>> create_private_file(const std::string& path);

// Replaces any file of the new name in one step, and waits until the new name would outlast a power cut.
Result<> rename_in_folder(const std::string& folder, const std::string& name, const std::string& new_name);

// Lets the folder's group read the file if it may read the folder, and nobody else. Returns the file's size, or 0 if it
// is not a plain file.
int64_t match_folder_permissions(const std::string& folder_path, const std::string& name);

// An empty file, made if need be, that one process at a time can lock.
// The lock ends with the object or the process, however that dies.
class LockFile {
 public:
  static Result<std::unique_ptr<LockFile>> open(const std::string& path);
  virtual ~LockFile() = default;

  // False if another process has the lock. It fails on a file system that has no locks.
  virtual Result<bool> try_lock() = 0;

  // Once someone has deleted the file, its lock keeps nobody out.
  virtual bool is_removed() const = 0;
};

}  // namespace gpuwhy::os
