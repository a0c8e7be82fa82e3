#include "cli/options_page.h"

#include <algorithm>
#include <map>

#include "base/sprint.h"
#include "base/text.h"
#include "cli/help_text.h"
#include "view/text/explain_markdown.h"

namespace gpuwhy::cli {
namespace {

using Option = CommandHelp::Option;

constexpr std::string_view kIntroduction = R"(# Options

<!-- Generated: gpuwhy manual --format markdown > docs/reference/options.md -->

This page lists every option of every command, as `gpuwhy help COMMAND` does. [Commands](commands.md) says how the commands
behave, and the [glossary](glossary.md) explains the terms. A TIME is a number with a unit, such as `500ms`, `30s`, `5m` or `2h`.
A LIST is separated by commas. Options that several commands take are described once, under [Shared options](#shared-options).
)";

std::string options_table(const std::vector<Option>& options) {
  std::string text = "\n| Option | Meaning |\n|---|---|\n";
  for (const Option& option : options)
    text += sprint("| `{}` | {} |\n", replaced(option.label(), "|", "\\|"), view::markdown_text(option.help));
  return text;
}

std::string command_section(const CommandHelp& command) {
  std::string text =
      sprint("\n## {}\n\n{} Usage: `{}`\n\n```text\n{}```\n", command.name,
             view::markdown_text(as_sentence(command.purpose)), command.usage(), examples_text(command.examples, 0));
  if (!command.note.empty()) text += sprint("\n{}\n", view::markdown_text(command.note));
  std::vector<Option> own;
  std::vector<std::string> shared;
  for (const Option& option : command.options) {
    if (option.is_shared()) {
      shared.push_back(sprint("`{}`", option.names.front()));
    } else if (option.names.back() != "--help") {
      own.push_back(option);
    }
  }
  std::ranges::stable_partition(own, &Option::is_positional);
  if (!own.empty()) text += options_table(own);
  if (!shared.empty()) text += sprint("\n[Shared options](#shared-options): {}.\n", join(shared, ", "));
  for (const auto& [title, words] : command.topics) text += sprint("\n{}: {}\n", title, view::markdown_text(words));
  return text;
}

}  // namespace

std::string options_page(const std::vector<CommandHelp>& commands) {
  std::string page(kIntroduction);
  std::map<OptionGroup, std::vector<Option>> shared;
  for (const CommandHelp& command : commands) {
    page += command_section(command);
    for (const Option& option : command.options) {
      if (option.is_shared() && std::ranges::count(shared[option.group], option.names, &Option::names) == 0)
        shared[option.group].push_back(option);
    }
  }
  page += "\n## Shared options\n";
  for (const auto& [group, options] : shared) page += sprint("\n### {}\n{}", title_of(group), options_table(options));
  return page;
}

}  // namespace gpuwhy::cli
