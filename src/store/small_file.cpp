#include "store/small_file.h"

#include "os/file.h"
#include "os/private_file.h"

namespace gpuwhy::store {

Result<> replace_file(const std::string& path, std::string_view content) {
  const size_t slash = path.rfind('/');
  const std::string folder = path.substr(0, slash);
  const std::string name = path.substr(slash + 1);
  os::remove_file(path + ".new");  // which a crash may have left
  const auto done =
      os::make_folders(folder)
          .and_then([&] { return os::create_private_file(path + ".new"); })
          .and_then([&](const auto& file) { return file->write(content).and_then([&] { return file->sync(); }); })
          .and_then([&] { return os::rename_in_folder(folder, name + ".new", name); });
  return done ? done : fail("cannot write {}: {}", path, done.error().message);
}

void remove_older_files(const std::string& folder, std::string_view ending, Time before) {
  for (const std::string& name : os::list_folder(folder)) {
    const std::string path = sprint("{}/{}", folder, name);
    if (name.ends_with(ending) && os::last_written(path).value_or(before) < before) os::remove_file(path);
  }
}

}  // namespace gpuwhy::store
