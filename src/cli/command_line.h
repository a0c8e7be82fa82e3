#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "cli/command_help.h"

namespace gpuwhy::cli {

// A public contract.
enum ExitStatus : int { kDone = 0, kFailed = 1, kWrongUsage = 2, kFindingMet = 3 };

// One command's options. A command declares them, bound to its own variables, and then calls parse().
// The parser library stays behind this class, since it takes half a minute to compile.
class CommandLine {
 public:
  using Store = std::function<Result<>(const std::string& text)>;

  CommandLine(const std::string& command, const std::string& purpose, std::vector<std::string> arguments);
  ~CommandLine();

  // parse() then ends the command at once, and leaves help() to be read.
  void only_describe() { only_describes_ = true; }
  const CommandHelp& help() const { return help_; }

  // The command then runs in nvidia-smi's place, and ends with its messages and exit statuses.
  void stand_in() { stands_in_ = true; }
  bool stands_in() const { return stands_in_; }

  // As typed, after the command's name. A command may rewrite them before parse().
  std::vector<std::string>& arguments() { return arguments_; }

  // Removes "--" and all that follows, which is another program's: the parser would split and unquote some of it.
  std::vector<std::string> take_words_after_dashes();

  // A name is "--json", "-o,--output", or "SOURCE" for a positional. `type` is shown in the help.
  void flag(const std::string& name, bool& target, const std::string& help);
  void text(const std::string& name, const std::string& type, std::string& target, const std::string& help);
  void option(const std::string& name, const std::string& type, Store store, const std::string& help);

  // Comma-separated, and may be repeated. `store` gets each item.
  void list(const std::string& name, const Store& store, const std::string& help);
  void list(const std::string& name, std::vector<std::string>& target, const std::string& help);

  // All the positionals that are left.
  void rest(const std::string& name, std::vector<std::string>& target, const std::string& help);

  // An option whose text `parser` turns into a Result.
  template <typename Parse, typename Target>
  void parsed(const std::string& name, const std::string& type, const Parse& parser, Target& target,
              const std::string& help) {
    const auto store = [read = std::decay_t<const Parse&>(parser), &target](const std::string& given) -> Result<> {
      auto value = read(given);
      if (!value) return fail(value.error());
      target = std::move(*value);
      return {};
    };
    option(name, type, store, help);
  }

  template <typename T, typename Target>
  void choice(const std::string& name, const std::vector<std::pair<std::string, T>>& choices, Target& target,
              const std::string& help) {
    std::vector<std::string> words;
    words.reserve(choices.size());
    for (const auto& entry : choices) words.push_back(entry.first);
    const auto pick = [choices, words](const std::string& given) -> Result<T> {
      for (const auto& [word, value] : choices) {
        if (word == given) return value;
      }
      return fail("'{}' is not one of: {}", given, join(words, ", "));
    };
    parsed(name, join(words, "|"), pick, target, help);
  }

  // The options that `declare` adds go under that heading of the help.
  void in_group(OptionGroup group, const std::function<void()>& declare);

  // The options that the help lists first, each by one of its names. By default they are the command's own.
  void common(std::vector<std::string> names) { help_.common = std::move(names); }

  // The best come first. `note` is a paragraph to follow them.
  void examples(std::vector<CommandHelp::Example> lines, std::string note = "");

  // What follows [OPTIONS] in the usage line, if that is not just each positional in brackets.
  void operands(std::string text) { help_.operands = std::move(text); }

  // A paragraph at the end of the help.
  void topic(std::string title, std::string text) { help_.topics.push_back({std::move(title), std::move(text)}); }

  // Runs once all the options are known.
  void after_parsing(std::function<Result<>()> step);

  // The command's result if it is to end here: after --help, or a mistake.
  std::optional<Result<int>> parse();

 private:
  struct Parser;

  // Whether that is all there is to do.
  bool describe(const std::string& name, const std::string& type, const std::string& help);

  // What to try after a mistake, or nothing.
  std::string hint() const;

  CommandHelp help_;
  OptionGroup group_ = OptionGroup::Own;
  bool only_describes_ = false;
  bool stands_in_ = false;
  std::vector<std::string> arguments_;
  std::unique_ptr<Parser> parser_;
  std::vector<std::function<Result<>()>> later_steps_;
};

// kDone, or the error.
inline Result<int> done_unless_failed(const Result<>& result) {
  if (!result) return fail(result.error());
  return kDone;
}

}  // namespace gpuwhy::cli
