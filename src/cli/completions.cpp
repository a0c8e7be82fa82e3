#include "cli/completions.h"

#include <algorithm>

#include "sources/demo/demo.h"

namespace gpuwhy::cli {
namespace {

using Option = CommandHelp::Option;

bool takes_a_path(const Option& option) { return is_one_of(option.type, {"FILE", "DIR", "PATH"}); }

// Separated by spaces. Empty if any value will do.
std::string choices_of(const Option& option) {
  return contains(option.type, "|") ? replaced(option.type, "|", " ") : "";
}

std::string demos() {
  std::vector<std::string> sources;
  for (const sources::DemoScenario& demo : sources::demo_scenarios())
    sources.push_back(sprint("{}{}", sources::kDemoPrefix, demo.name));
  return join(sources, " ");
}

bool takes_sources(const CommandHelp& command) {
  return std::ranges::any_of(command.options,
                             [](const Option& option) { return is_one_of(option.names.front(), {"SOURCE", "A"}); });
}

// Separated by spaces.
std::string names_of(const std::vector<CommandHelp>& commands) {
  std::vector<std::string> names;
  names.reserve(commands.size());
  for (const CommandHelp& command : commands) names.push_back(command.name);
  return join(names, " ");
}

std::string single_quoted(const std::string& text) { return sprint("'{}'", replaced(text, "'", "'\\''")); }

std::string zsh_specification(const Option& option, const std::string& name) {
  std::string help = option.help;
  for (const std::string_view special : {"\\", "[", "]", ":"}) help = replaced(help, special, sprint("\\{}", special));
  const std::string choices = choices_of(option);
  const std::string action = takes_a_path(option) ? "_files" : choices.empty() ? " " : sprint("({})", choices);
  const bool has_value = !option.type.empty();
  return single_quoted(sprint("{}{}{}[{}]{}", option.type == "LIST" ? "*" : "", name,
                              has_value && name.starts_with("--") ? "=" : "", help,
                              has_value ? ":value:" + action : ""));
}

}  // namespace

std::string bash_completions(const std::vector<CommandHelp>& commands) {
  std::string cases;
  for (const CommandHelp& command : commands) {
    std::vector<std::string> flags;
    std::string values;
    for (const Option& option : command.options) {
      if (option.is_positional()) continue;
      flags.insert(flags.end(), option.names.begin(), option.names.end());
      if (option.type.empty()) continue;
      values += sprint("        {}) {} ;;\n", join(option.names, "|"),
                       takes_a_path(option) ? "return" : sprint("value=1 words='{}'", choices_of(option)));
    }
    const std::string words = command.name == "help" ? names_of(commands) : "";
    cases += sprint("    {})\n      flags='{}' words={}\n      case $before in\n{}      esac ;;\n", command.name,
                    join(flags, " "), takes_sources(command) ? "$demos" : single_quoted(words), values);
  }
  return sprint(R"(# Completions of gpuwhy, for bash. With no match, it falls back on file names.
_gpuwhy() {{
  local line=${{COMP_LINE:0:COMP_POINT}} flags='--help --version' words='{}' value='' before typed
  local demos='{}'
  # Not from COMP_WORDS, which are also split at = and :
  local word=${{line##* }}
  read -ra typed <<<"${{line%"$word"}}"
  before=${{typed[-1]}}
  COMPREPLY=()
  if [[ $line == *' run '*'-- '* ]]; then
    [[ $before != -- ]] || mapfile -t COMPREPLY < <(compgen -c -- "$word")
    return
  fi
  if [[ $word == --*=* ]]; then
    before=${{word%%=*}} word=${{word#*=}}
  fi
  case ${{typed[1]-}} in
{}  esac
  if [[ $value ]]; then
    compopt +o default 2>/dev/null
  elif [[ $word == -* ]]; then
    words=$flags
  elif [[ $words == "$demos" && $word != demo* ]]; then
    return
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
  [[ $word != *:* || $COMP_WORDBREAKS != *:* ]] || COMPREPLY=("${{COMPREPLY[@]#*:}}")
}}
complete -o default -F _gpuwhy gpuwhy
)",
                names_of(commands), demos(), cases);
}

std::string zsh_completions(const std::vector<CommandHelp>& commands) {
  std::string names;
  std::string cases;
  for (const CommandHelp& command : commands) {
    names += sprint("    {}\n", single_quoted(sprint("{}:{}", command.name, command.purpose)));
    cases += sprint("    {}) _arguments -S", command.name);
    for (const Option& option : command.options) {
      for (const std::string& name : option.is_positional() ? std::vector<std::string>() : option.names)
        cases += " \\\n      " + zsh_specification(option, name);
    }
    if (takes_sources(command)) cases += " '*:source:_gpuwhy_sources'";
    if (is_one_of(command.name, {"run", "release"})) cases += " '*::job:_normal'";
    if (command.name == "mfu") cases += " '1:model:_files'";
    if (command.name == "help") cases += sprint(" '1:command:({})'", names_of(commands));
    cases += " ;;\n";
  }
  return sprint(R"(#compdef gpuwhy
_gpuwhy_sources() {{
  [[ $PREFIX == demo* ]] && compadd {}
  _files
}}
_gpuwhy() {{
  local -a subcommands=(
{}  )
  if ((CURRENT == 2)); then
    _describe command subcommands
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
{}  esac
}}
# As a file in fpath, this is the function's body; it may also be sourced.
if [[ $funcstack[1] == _gpuwhy ]]; then _gpuwhy "$@"; else compdef _gpuwhy gpuwhy; fi
)",
                demos(), names, cases);
}

std::string fish_completions(const std::vector<CommandHelp>& commands) {
  std::string script = sprint(R"(# Completions of gpuwhy, for fish.
function __gpuwhy_is
    set -l typed (commandline -opc)
    test "$typed[2]" = $argv[1]; and not contains -- -- $typed
end
function __gpuwhy_demos
    string match -q -- 'demo*' (commandline -ct); and string split ' ' '{}'
end
)",
                              demos());
  for (const CommandHelp& command : commands) {
    script += sprint("complete -c gpuwhy -f -n __fish_use_subcommand -a {} -d {}\n", command.name,
                     single_quoted(command.purpose));
    const std::string start = sprint("complete -c gpuwhy -n '__gpuwhy_is {}'", command.name);
    if (takes_sources(command)) script += start + " -a '(__gpuwhy_demos)'\n";
    if (command.name == "help") script += sprint("{} -f -a '{}'\n", start, names_of(commands));
    for (const Option& option : command.options) {
      if (option.is_positional()) continue;
      script += start;
      for (const std::string& name : option.names)
        script +=
            name.starts_with("--") ? " -l " + name.substr(2) : (name.size() == 2 ? " -s " : " -o ") + name.substr(1);
      if (!option.type.empty()) script += takes_a_path(option) ? " -r" : sprint(" -x -a '{}'", choices_of(option));
      script += sprint(" -d {}\n", single_quoted(option.help));
    }
  }
  return script;
}

}  // namespace gpuwhy::cli
