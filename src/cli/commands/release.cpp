#include <algorithm>

#include "app/driver_release.h"
#include "cli/commands.h"
#include "cli/values.h"
#include "os/console.h"

namespace gpuwhy::cli {
namespace {

struct Options {
  std::vector<int> pids;
  bool resume = false;
  Duration wait = 4min;  // serve hears the request only after an attach, which may take 3 minutes
  std::vector<std::string> command;
};

void declare(CommandLine& line, Options& options) {
  line.examples({{"sudo gpuwhy release -- nvidia-smi -r -i 0", "reset a GPU"},
                 {"sudo gpuwhy release -- nvidia-smi -i 0 -mig 1", "turn MIG on"},
                 {"sudo gpuwhy release", "release until --resume"},
                 {"sudo gpuwhy release --resume", "open the driver again"}},
                "A GPU reset, a MIG change or a driver reload fails while any process has the driver open. With a "
                "COMMAND, 'serve' opens the driver again when that ends, and the exit status is the command's.");
  line.operands("[-- COMMAND...]");
  line.flag("--resume", options.resume, "Make 'serve' open the driver again");
  const auto add_pid = [&](const std::string& text) {
    return parse_pid(text).map([&](int pid) {
      if (std::ranges::count(options.pids, pid) == 0) options.pids.push_back(pid);
    });
  };
  line.list("--pid", add_pid, "Only these serve processes (default: all that read this machine's GPUs)");
  line.parsed("--wait", "TIME", parse_positive_duration, options.wait,
              "How long to wait for 'serve' to close the driver (default 4m)");
}

// A serve of a file or of other machines holds no driver, and would only lose readings.
bool reads_this_machine(const std::vector<std::string>& arguments, const CommandHelp& serve) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& word = arguments[i];
    if (!word.starts_with('-') || word == "-") return false;
    if (is_one_of(word.substr(0, word.find('=')), {"--since", "--until", "--check"})) return false;
    const auto takes_next_word = [&](const CommandHelp::Option& option) {
      return !option.type.empty() && std::ranges::count(option.names, word) > 0;
    };
    if (std::ranges::any_of(serve.options, takes_next_word)) ++i;
  }
  return true;
}

Result<app::Serves> find_serves(const std::vector<int>& pids) {
  app::Serves serves;
  for (const int pid : pids) {
    serves.push_back(collect::ServeProcess::open(pid));
    if (!serves.back()) return fail("pid {} is not a running gpuwhy serve", pid);
  }
  if (!pids.empty()) return serves;
  const std::vector<CommandHelp> commands = describe_commands();
  const CommandHelp& help = *std::ranges::find(commands, "serve", &CommandHelp::name);
  const std::vector<collect::DriverHolder> holders = collect::driver_holders();
  serves = collect::ServeProcess::all();
  std::erase_if(serves, [&](const auto& serve) {
    return !reads_this_machine(serve->arguments(), help) &&
           std::ranges::count(holders, serve->pid(), &collect::DriverHolder::owner) == 0;
  });
  return serves;
}

}  // namespace

Result<int> release_command(CommandLine& line) {
  Options options;
  declare(line, options);
  options.command = line.take_words_after_dashes();
  std::vector<std::string> misplaced;
  line.rest("COMMAND", misplaced, "What to run while the driver is released, after --");
  if (auto ended = line.parse()) return *ended;
  if (!misplaced.empty()) return fail_usage("put the command after --, as in: gpuwhy release -- nvidia-smi -r -i 0");
  if (options.resume && !options.command.empty()) return fail_usage("--resume takes no command");

  const auto serves = find_serves(options.pids);
  if (!serves) return fail(serves.error());
  if (serves->empty()) {
    constexpr const char* kNone = "no gpuwhy serve that reads this machine's GPUs can be seen from here";
    if (options.command.empty()) return fail("{}. If one runs, try as root, outside any container.", kNone);
    os::tell(sprint("{}, so the command just runs.", kNone));
  }
  if (options.resume) return done_unless_failed(app::resume_driver(*serves));
  if (!options.command.empty())
    return app::run_with_driver_released(*serves, options.wait, std::move(options.command)).map(os::end_likewise);
  return done_unless_failed(app::release_driver(*serves, options.wait).map([] {
    os::tell("it reads no GPU until 'gpuwhy release --resume'.");
  }));
}

}  // namespace gpuwhy::cli
