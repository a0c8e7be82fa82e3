#pragma once

#include <memory>
#include <string>
#include <vector>

#include "os/input.h"

// For the sources that are a set of files, such as one for each rank.
namespace gpuwhy::sources {

// Unpacked, if it is compressed. It refuses a pipe: opening one would wait for its writer or use it up, and PyTorch
// keeps one for each rank. A failure has only the reason.
Result<std::unique_ptr<os::Input>> open_plain_file(const std::string& path);

// The folder's own files, or else those of its folders, as when each machine's were copied to one. None unless one of
// them passes the test, and none in a history.
std::vector<std::string> files_beside(const std::string& folder, bool (*is_wanted)(const std::string& path));

// The one path, or "8 files".
std::string name_of_files(const std::vector<std::string>& paths, size_t files);

}  // namespace gpuwhy::sources
