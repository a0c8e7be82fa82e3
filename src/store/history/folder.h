#pragma once

#include <string>

#include "os/file.h"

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
  Result<os::UniqueFd> create(const std::string& name) const;

  // A draft is on the disk before it takes its name, so a crash leaves all of it or none. There is one at a time.
  Result<os::UniqueFd> create_draft() const;
  Result<> publish_draft(const os::UniqueFd& draft, const std::string& name) const;
  void discard_draft() const;

  void remove(const std::string& name) const;

  // Brings a file's permissions in line with the folder's, and gives its size.
  int64_t inspect(const std::string& name) const;

 private:
  std::string path_;
  os::UniqueFd lock_;
};

// Whether an open file has lost its name.
bool is_removed(const os::UniqueFd& file);

}  // namespace gpuwhy::store
