#pragma once

#include <memory>
#include <string>

#include "os/private_file.h"

namespace gpuwhy::store {

// The right to change a history folder, which one process has at a time. Readers need nothing.
// Its files are the user's alone, unless the folder lets its group read.
class HistoryFolder {
 public:
  // Makes the folder if need be, and clears away what a killed writer left half done.
  static Result<HistoryFolder> lock(const std::string& path);

  // The same again, if someone has removed the folder or its lock since.
  Result<> renew_lock();

  const std::string& path() const { return path_; }
  std::string path_of(const std::string& name) const { return path_ + "/" + name; }

  // For appending. It never opens a file that is there.
  Result<std::unique_ptr<os::OutputFile>> create(const std::string& name) const;

  // A draft is on the disk before it takes its name, so a crash leaves all of it or none. There is one at a time.
  Result<std::unique_ptr<os::OutputFile>> create_draft() const;
  Result<> publish_draft(os::OutputFile& draft, const std::string& name) const;
  void discard_draft() const;

  void remove(const std::string& name) const;

  // Brings a file's permissions in line with the folder's, and gives its size.
  int64_t inspect(const std::string& name) const;

 private:
  std::string path_;
  std::unique_ptr<os::LockFile> lock_;
};

}  // namespace gpuwhy::store
