#include "app/report_file.h"

#include <algorithm>

#include "model/others_commands.h"
#include "os/file.h"
#include "os/guarded_output.h"
#include "os/user.h"

namespace gpuwhy::app {
namespace {

bool shows_others_commands(const view::ReportedRun& run) {
  if (run.source.kind == SourceKind::Demo) return false;
  const std::string user = os::own_user_name();
  const auto names_others = [&](const std::string& note) { return names_others_commands(note, user); };
  return run.history.has_others_commands() || run.history.profiles().has_stacks_of_others(user) ||
         std::ranges::any_of(run.diagnosis.notes, names_others);
}

}  // namespace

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

Result<> write_report_file(const std::string& path, bool replace, std::string_view page,
                           std::initializer_list<view::ReportedRun> runs) {
  return write_whole_file(path, replace, page, std::ranges::any_of(runs, shows_others_commands));
}

Result<> write_whole_file(const std::string& path, bool replace, std::string_view text, bool is_private) {
  const auto file = os::create_guarded_output(path, replace, is_private);
  if (!file) return fail(file.error());
  const auto kept = is_private ? (*file)->keep_private() : Result<>();
  const auto written = kept.and_then([&] { return (*file)->write(text); });
  if (!written) return fail("cannot write {}: {}", path == "-" ? "to stdout" : path, written.error().message);
  return {};
}

}  // namespace gpuwhy::app
