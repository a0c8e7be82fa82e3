#include "cli/help_text.h"

#include <algorithm>

#include "base/sprint.h"
#include "base/text.h"
#include "base/text_width.h"

namespace gpuwhy::cli {
namespace {

constexpr size_t kWidth = 80;
constexpr size_t kIndent = 2;
constexpr size_t kOptionColumn = 26;   // where an option's description starts
constexpr size_t kCommandColumn = 14;  // and a command's
constexpr size_t kFirstExamples = 6;   // more would push the common options off a screen of 24 lines

std::vector<std::string> wrapped(const std::vector<std::string_view>& words, size_t width) {
  return wrap_words(words, static_cast<int>(width), LongWords::Overflow);
}

std::string paragraph(std::string_view text, size_t indent = 0) {
  std::string lines;
  for (const std::string& line : wrapped(split_words(text), kWidth - indent))
    lines.append(indent, ' ').append(line).push_back('\n');
  return lines;
}

// A label that reaches into the description's column gets a line of its own.
std::string entry(std::string_view label, std::string_view description, size_t column) {
  std::string text = paragraph(description, column);
  if (kIndent + label.size() + 2 > column) return paragraph(label, kIndent) + text;
  return text.replace(kIndent, label.size(), label);
}

// It breaks only before an option or after &&, so no option loses its value and no quotation is cut.
std::string continued_command(std::string_view command, size_t indent) {
  std::vector<std::string_view> pieces;
  size_t start = 0;
  for (size_t i = 1; i + 1 < command.size(); ++i) {
    if (command[i] != ' ' || (command[i + 1] != '-' && command[i - 1] != '&')) continue;
    pieces.push_back(command.substr(start, i - start));
    start = i + 1;
  }
  pieces.push_back(command.substr(start));
  const std::string margin(indent, ' ');
  const bool fits = indent + command.size() <= kWidth;
  const size_t room = kWidth - indent - (fits ? 0 : kIndent + 2);
  return sprint("{}{}\n", margin, join(wrapped(pieces, room), sprint(" \\\n{}  ", margin)));
}

}  // namespace

std::string examples_text(std::span<const CommandHelp::Example> examples, size_t indent) {
  constexpr std::string_view kComment = "  # ";
  const auto fits = [&](const CommandHelp::Example& example, size_t column) {
    return indent + std::max(column, example.command.size()) + kComment.size() + example.purpose.size() <= kWidth;
  };
  size_t column = 0;
  for (const CommandHelp::Example& example : examples) {
    if (!example.purpose.empty() && fits(example, 0)) column = std::max(column, example.command.size());
  }
  // Either all the comments stand beside their commands, in one column, or each has the line above.
  const bool are_beside = std::ranges::all_of(
      examples, [&](const CommandHelp::Example& example) { return example.purpose.empty() || fits(example, column); });
  const std::string margin(indent, ' ');
  std::string text;
  for (const auto& [command, purpose] : examples) {
    if (are_beside && !purpose.empty()) {
      text += sprint("{}{:<{}}{}{}\n", margin, command, column, kComment, purpose);
      continue;
    }
    if (!purpose.empty()) text += sprint("{}# {}\n", margin, purpose);
    text += continued_command(command, indent);
  }
  return text;
}

std::string help_text(const CommandHelp& command) {
  const std::span examples(command.examples);
  const size_t first = std::min(examples.size(), kFirstExamples);
  std::string text = sprint("{}Usage: {}\n\nExamples:\n{}", paragraph(as_sentence(command.purpose)), command.usage(),
                            examples_text(examples.first(first), kIndent));
  for (size_t i = 0; i < static_cast<size_t>(OptionGroup::Count); ++i) {
    const auto group = static_cast<OptionGroup>(i);
    const std::vector<CommandHelp::Option> options = command.options_in(group);
    if (!options.empty()) text += sprint("\n{}:\n", title_of(group));
    for (const CommandHelp::Option& option : options) text += entry(option.label(), option.help, kOptionColumn);
    if (group != OptionGroup::Common) continue;
    if (!command.note.empty()) text += sprint("\n{}", paragraph(command.note));
    if (first < examples.size())
      text += sprint("\nMore examples:\n{}", examples_text(examples.subspan(first), kIndent));
  }
  for (const auto& [title, words] : command.topics) text += sprint("\n{}:\n{}", title, paragraph(words, kIndent));
  return text;
}

std::string overview_text(const std::vector<CommandHelp>& commands) {
  const std::vector<CommandHelp::Example> examples{{"gpuwhy explain", "why is the job on this machine slow?"},
                                                   {"gpuwhy run -- python train.py", "explain a whole run"},
                                                   {"gpuwhy explain demo:input-starved", "try it with no GPU"},
                                                   {"gpuwhy help explain", "show a command's examples and options"}};
  std::string text = sprint(
      "gpuwhy says why a GPU job is slow, and what to try.\n"
      "Usage: gpuwhy [--help] [--version] [COMMAND] [OPTIONS]\n\nExamples:\n{}\nCommands:\n",
      examples_text(examples, kIndent));
  for (const CommandHelp& command : commands) text += entry(command.name, command.purpose, kCommandColumn);
  return text + "\nWith no command, gpuwhy runs 'top' on a terminal and 'status' in a pipe.\n";
}

}  // namespace gpuwhy::cli
