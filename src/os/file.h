#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/time.h"

namespace gpuwhy::os {

std::optional<std::string> read_file(const std::string& path, size_t limit = size_t{1} << 20);
std::optional<std::string> read_link(const std::string& path);
bool path_exists(const std::string& path);
bool is_folder(const std::string& path);

// Fails, with only the system's reason, if this user cannot open that file or folder.
Result<> check_readable(const std::string& path);

// A short file without the spaces and line end around it. Empty if it cannot be read.
std::string read_line(const std::string& path);

// Names in a folder, unsorted; none if it cannot be read.
std::vector<std::string> list_folder(const std::string& path);

// With its parents, for this user alone. It may be there already. A failure has only the system's reason.
Result<> make_folders(const std::string& path);

void remove_file(const std::string& path);

struct FileSystemSpace {
  double used_bytes;
  double size_bytes;
};
std::optional<FileSystemSpace> space_at(const std::string& path);

// 0 if there is no such file.
int64_t file_size(const std::string& path);

std::optional<Time> last_written(const std::string& path);

}  // namespace gpuwhy::os
