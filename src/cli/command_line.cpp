#include "cli/command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "base/masked_command.h"
#include "cli/help_text.h"
#include "cli/suggestion.h"
#include "os/console.h"

namespace gpuwhy::cli {
namespace {

CLI::callback_t storing_each(const std::string& name, CommandLine::Store store) {
  return [name, store = std::move(store)](const CLI::results_t& texts) {
    for (const std::string& text : texts) {
      if (const auto stored = store(text); !stored) throw CLI::ValidationError(name, stored.error().message);
    }
    return true;
  };
}

CommandLine::Store appending_to(std::vector<std::string>& target) {
  return [&target](const std::string& text) {
    target.push_back(text);
    return Result<>();
  };
}

}  // namespace

struct CommandLine::Parser : CLI::App {
  using CLI::App::App;
};

CommandLine::CommandLine(const std::string& command, const std::string& purpose, std::vector<std::string> arguments)
    : help_{command, purpose}, arguments_(std::move(arguments)), parser_(std::make_unique<Parser>()) {}

CommandLine::~CommandLine() = default;

std::vector<std::string> CommandLine::take_words_after_dashes() {
  const auto dashes = std::ranges::find(arguments_, "--");
  if (dashes == arguments_.end()) return {};
  std::vector<std::string> words(dashes + 1, arguments_.end());
  arguments_.erase(dashes, arguments_.end());
  return words;
}

bool CommandLine::describe(const std::string& name, const std::string& type, const std::string& help) {
  const auto names = split(name, ',');
  help_.options.push_back({{names.begin(), names.end()}, name.starts_with('-') ? type : "", help, group_});
  return only_describes_;
}

void CommandLine::flag(const std::string& name, bool& target, const std::string& help) {
  if (describe(name, "", help)) return;
  parser_->add_flag(name, target);
}

void CommandLine::text(const std::string& name, const std::string& type, std::string& target, const std::string& help) {
  parsed(name, type, [](const std::string& given) { return Result<std::string>(given); }, target, help);
}

void CommandLine::option(const std::string& name, const std::string& type, Store store, const std::string& help) {
  if (describe(name, type, help)) return;
  parser_->add_option(name, storing_each(name, std::move(store)))->type_name(type);
}

void CommandLine::list(const std::string& name, const Store& store, const std::string& help) {
  if (describe(name, "LIST", help)) return;
  parser_->add_option(name, storing_each(name, store))->delimiter(',')->take_all()->type_name("LIST");
}

void CommandLine::list(const std::string& name, std::vector<std::string>& target, const std::string& help) {
  list(name, appending_to(target), help);
}

void CommandLine::rest(const std::string& name, std::vector<std::string>& target, const std::string& help) {
  if (describe(name + "...", "", help)) return;
  parser_->add_option(name, storing_each(name, appending_to(target)))->expected(0, -1)->allow_extra_args();
}

void CommandLine::in_group(OptionGroup group, const std::function<void()>& declare) {
  const OptionGroup outer = std::exchange(group_, group);
  declare();
  group_ = outer;
}

void CommandLine::examples(std::vector<CommandHelp::Example> lines, std::string note) {
  help_.examples = std::move(lines);
  help_.note = std::move(note);
}

void CommandLine::after_parsing(std::function<Result<>()> step) { later_steps_.push_back(std::move(step)); }

std::string CommandLine::hint() const {
  std::vector<std::string> known;
  for (const CommandHelp::Option& option : help_.options) {
    if (!option.is_positional()) known.insert(known.end(), option.names.begin(), option.names.end());
  }
  const auto is_known = [&](std::string_view name) { return std::ranges::count(known, name) > 0; };
  for (const std::string_view argument : arguments_) {
    const std::string_view name = argument.substr(0, argument.find('='));
    if (is_known(name)) continue;
    if (name == "-i" && is_known("--gpu")) return "To choose GPUs, use --gpu. ";  // nvidia-smi's flag
    if (name.starts_with("--")) return suggestion_for(name, known);
  }
  return "";
}

std::optional<Result<int>> CommandLine::parse() {
  if (describe("-h,--help", "", "Print this help")) return kDone;
  try {
    std::vector<std::string> reversed(arguments_.rbegin(), arguments_.rend());
    parser_->parse(reversed);
  } catch (const CLI::Success&) {
    return done_unless_failed(os::print(help_text(help_)));
  } catch (const CLI::ParseError& problem) {
    // Words that were not expected may be a job's, with its secrets.
    const std::string what = problem.get_name() == "ExtrasError" ? masked_text(problem.what()) : problem.what();
    return fail_usage("{}\n{}See 'gpuwhy {} --help'.", what, hint(), help_.name);
  }
  for (const auto& step : later_steps_) {
    if (const auto done = step(); !done) return fail(done.error());
  }
  return std::nullopt;
}

}  // namespace gpuwhy::cli
