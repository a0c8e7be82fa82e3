#include "cli/man_page.h"

#include <algorithm>
#include <map>

namespace gpuwhy::cli {
namespace {

constexpr std::string_view kOpening = R"(.ad l
.nh
.SH NAME
gpuwhy \- say why a GPU job is slow, and what to try
.SH SYNOPSIS
.B gpuwhy
.RI [ COMMAND ]
.RI [ OPTIONS ]
.RI [ SOURCE ]
.SH DESCRIPTION
.B gpuwhy
reads NVIDIA, AMD and Intel GPUs and the processes on them, with no root and no change to the job.
It also reads its own recordings, a cluster's Prometheus, and the logs of nvidia\-smi, DCGM, rocm\-smi and others.
With no command, it is
.B top
on a terminal, and otherwise
.BR status .
)";

constexpr std::string_view kClosing = R"(.SH EXIT STATUS
0 when done, 1 on failure, 2 on wrong usage, and 3 when
.B \-\-fail\-on
is met.
.B run
passes on its job's, or exits with 75 after
.BR \-\-kill\-on\-hang .
.SH FILES
.TP
.I ~/.config/gpuwhy/config.toml
Prices, the BMC, and the settings of
.BR serve .
.TP
.IR ~/.local/state/gpuwhy ", " /var/lib/gpuwhy
History and baselines: a user's own, and the service's.
.SH ENVIRONMENT
.BR NO_COLOR ,
.B XDG_CONFIG_HOME
and
.B XDG_STATE_HOME
are honoured.
.SH SEE ALSO
The full manual is in
.I share/doc/gpuwhy
where this page was installed.
)";

// A dash or a quote would otherwise be typeset, and no longer work when pasted.
std::string roff(std::string text) {
  for (const auto& [plain, escape] : {std::pair{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"~", "\\(ti"}})
    text = replaced(std::move(text), plain, escape);
  return text.starts_with('.') ? "\\&" + text : text;
}

std::string entry_of(const CommandHelp::Option& option) {
  const std::string names = roff(join(option.names, ", "));
  const std::string value = option.type.empty() ? "" : sprint(" \\fI{}\\fR", roff(option.type));
  return sprint(".TP\n\\f{}{}\\fR{}\n{}\n", option.is_positional() ? 'I' : 'B', names, value,
                roff(as_sentence(option.help)));
}

}  // namespace

std::string man_page(const std::vector<CommandHelp>& commands) {
  // An option that this many commands have in the same words is told once.
  constexpr int kShared = 4;
  std::map<std::string, int> uses;
  for (const CommandHelp& command : commands) {
    for (const auto& option : command.options) ++uses[entry_of(option)];
  }
  std::string page = sprint(".TH GPUWHY 1 \"\" \"gpuwhy {}\"\n{}.SH COMMANDS\n", GPUWHY_VERSION, kOpening);
  std::string shared;
  for (const CommandHelp& command : commands) {
    page += sprint(".SS gpuwhy {}\n{}\n", command.name, roff(as_sentence(command.purpose)));
    if (!command.note.empty()) page += sprint("{}\n", roff(command.note));
    std::vector<std::string> others;
    for (const auto& option : command.options) {
      const std::string entry = entry_of(option);
      const bool is_shared = uses[entry] >= kShared;
      if (is_shared) others.push_back(option.names.back());
      if (!is_shared || !contains(shared, entry)) (is_shared ? shared : page) += entry;
    }
    page += sprint(".PP\nOf the shared options: {}.\n", roff(join(others, ", ")));
    for (const auto& [example, purpose] : command.examples)
      page += sprint(".TP\n\\fB$ {}\\fR\n{}\n", roff(example), purpose.empty() ? "\\&" : roff(purpose));
  }
  return sprint("{}.SH SHARED OPTIONS\n{}{}", page, shared, kClosing);
}

}  // namespace gpuwhy::cli
