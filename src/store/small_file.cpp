#include "store/small_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "os/file.h"

namespace gpuwhy::store {

Result<> replace_file(const std::string& path, std::string_view content) {
  if (!os::make_folders(path.substr(0, path.rfind('/'))))
    return fail("cannot write {}: {}", path, os::system_error_text());
  const std::string staged = path + ".new";
  const os::UniqueFd file(open(staged.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (file && os::write_all(file.get(), content) && fsync(file.get()) == 0 && rename(staged.c_str(), path.c_str()) == 0)
    return {};
  return fail("cannot write {}: {}", path, os::system_error_text());
}

void remove_older_files(const std::string& folder, std::string_view ending, Time before) {
  for (const std::string& name : os::list_folder(folder)) {
    const std::string path = sprint("{}/{}", folder, name);
    struct stat info{};
    if (name.ends_with(ending) && stat(path.c_str(), &info) == 0 && Time{std::chrono::seconds(info.st_mtime)} < before)
      unlink(path.c_str());
  }
}

}  // namespace gpuwhy::store
