#include "app/report_file.h"

#include "os/file.h"
#include "os/output_file.h"

namespace gpuwhy::app {

Result<> check_report_file(const std::string& path, bool replace, const std::vector<std::string>& in_use) {
  if (path.empty() || path == "-") return {};
  for (const std::string& other : in_use) {
    if (auto free = os::check_output(path, true, other); !free) return free;
  }
  if (os::path_exists(path + "/.")) return fail("cannot write {}: it is a folder", path);
  const std::string folder = path.substr(0, path.rfind('/') + 1);
  if (!folder.empty() && !os::path_exists(folder)) return fail("cannot write {}: there is no folder {}", path, folder);
  return os::check_output(path, replace);
}

Result<> write_report_file(const std::string& path, bool replace, std::string_view page) {
  const auto file = os::create_output(path, replace);
  if (!file) return fail(file.error());
  const auto written = (*file)->write(page);
  if (!written) return fail("cannot write {}: {}", path == "-" ? "to stdout" : path, written.error().message);
  return {};
}

}  // namespace gpuwhy::app
