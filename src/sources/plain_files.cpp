#include "sources/plain_files.h"

#include <algorithm>

#include "base/sprint.h"
#include "os/file.h"
#include "sources/history_source.h"
#include "store/history/segments.h"
#include "store/unpack.h"

namespace gpuwhy::sources {
namespace {

std::vector<std::string> paths_in(const std::string& folder) {
  std::vector<std::string> paths = os::list_folder(folder);
  std::ranges::sort(paths);
  for (std::string& path : paths) path.insert(0, folder.ends_with('/') ? folder : folder + "/");
  return paths;
}

}  // namespace

Result<std::unique_ptr<os::Input>> open_plain_file(const std::string& path) {
  if (path == "-" || os::file_size(path) == 0) return fail("it is empty");
  if (const auto readable = os::check_readable(path); !readable) return fail(readable.error());
  auto input = os::Input::open(path);
  if (input && store::is_packed((*input)->peek(16).value_or(""))) return store::unpack(std::move(*input));
  return input;
}

std::vector<std::string> files_beside(const std::string& folder, bool (*is_wanted)(const std::string& path)) {
  if (std::ranges::any_of(os::list_folder(history_folder_of(folder)), store::is_segment_name)) return {};
  std::vector<std::string> own;
  std::vector<std::string> folders;
  for (std::string& path : paths_in(folder)) (os::is_folder(path) ? folders : own).push_back(std::move(path));
  if (std::ranges::any_of(own, is_wanted)) return own;
  std::vector<std::string> below;
  for (const std::string& inner : folders)
    std::ranges::copy_if(paths_in(inner), std::back_inserter(below), std::not_fn(os::is_folder));
  return std::ranges::any_of(below, is_wanted) ? below : std::vector<std::string>();
}

std::string name_of_files(const std::vector<std::string>& paths, size_t files) {
  std::string name = paths.size() == 1 ? paths.front() : sprint("{} files", files);
  while (name.size() > 1 && name.ends_with('/')) name.pop_back();
  return name;
}

}  // namespace gpuwhy::sources
