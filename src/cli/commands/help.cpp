#include "cli/commands.h"
#include "cli/help_text.h"
#include "os/console.h"

namespace gpuwhy::cli {

Result<int> help_command(CommandLine& line) {
  std::string name;
  line.examples({{"gpuwhy help", "list the commands"}, {"gpuwhy help run", "the same as: gpuwhy run --help"}});
  line.text("COMMAND", "", name, "The command to describe");
  if (auto ended = line.parse()) return *ended;
  if (name.empty()) return done_unless_failed(os::print(overview_text(describe_commands())));
  return run_command_line({name, "--help"});
}

}  // namespace gpuwhy::cli
