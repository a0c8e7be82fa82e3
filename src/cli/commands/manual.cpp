#include "cli/commands.h"
#include "cli/completions.h"
#include "cli/man_page.h"
#include "cli/options_page.h"
#include "os/console.h"

namespace gpuwhy::cli {

Result<int> manual_command(CommandLine& line) {
  using Writer = std::string (*)(const std::vector<CommandHelp>& commands);
  Writer write = man_page;
  line.examples({{"gpuwhy manual | man -l -", "read the man page"},
                 {"source <(gpuwhy manual --format bash)", "completions in this shell"}});
  line.choice<Writer>("--format",
                      {{"man", man_page},
                       {"bash", bash_completions},
                       {"zsh", zsh_completions},
                       {"fish", fish_completions},
                       {"markdown", options_page}},
                      write, "The man page (default), a shell's completions, or every option as a Markdown page");
  if (auto ended = line.parse()) return *ended;
  return done_unless_failed(os::print(write(describe_commands())));
}

}  // namespace gpuwhy::cli
