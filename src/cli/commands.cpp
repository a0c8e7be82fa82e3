#include "cli/commands.h"

#include <algorithm>
#include <array>

#include "cli/smi_flags.h"
#include "cli/suggestion.h"
#include "os/console.h"
#include "os/file.h"

namespace gpuwhy::cli {
namespace {

struct Command {
  std::string_view name;
  Result<int> (*run)(CommandLine& line);
  const char* purpose;
};

constexpr auto kCommands = std::to_array<Command>({
    {"explain", explain_command, "Say why a GPU job is slow, and what to try"},
    {"status", status_command, "Show each GPU's state, recent load and processes"},
    {"top", top_command, "Watch GPUs and findings in the terminal, or replay a recording"},
    {"run", run_command, "Run a job, and explain its GPU use when it ends"},
    {"record", record_command, "Record GPU readings to a file, to explain later"},
    {"report", report_command, "Write the diagnosis and its charts as one HTML file"},
    {"export", export_command, "Write readings as CSV or JSON Lines"},
    {"compare", compare_command, "Say which of two runs is faster, and what changed"},
    {"serve", serve_command, "Export metrics, keep history, raise alerts and serve a web page"},
    {"release", release_command, "Make 'serve' close the GPU driver, as a GPU reset needs"},
    {"usage", usage_command, "Add up GPU-hours, energy and cost by user, job or cause of loss"},
    {"mfu", mfu_command, "Calculate MFU (model FLOPs utilization) from a throughput"},
    {"smi", smi_command, "Print nvidia-smi's table, report or XML, for any vendor's GPUs"},
    {"query", query_command, "Answer nvidia-smi's --query-gpu and -L, for any vendor's GPUs"},
    {"dmon", dmon_command, "Print a line for each GPU every second, like nvidia-smi dmon"},
    {"pmon", pmon_command, "Print a line for each process every second, like nvidia-smi pmon"},
    {"topo", topo_command, "Show the links between GPUs, their NUMA nodes and their CPUs"},
    {"nvlink", nvlink_command, "Print each NVLink's speed or errors, like nvidia-smi nvlink"},
    {"pick", pick_command, "Choose free, healthy GPUs for CUDA_VISIBLE_DEVICES"},
    {"doctor", doctor_command, "Check the driver and the GPUs, and say how to fix each problem"},
    {"manual", manual_command, "Print the man page, or the completions for bash, zsh or fish"},
    {"help", help_command, "List the commands, or show one command's examples and options"},
});

std::string hint_for(const std::string& typed) {
  std::vector<std::string> known{"--version"};
  known.reserve(kCommands.size() + 1);
  for (const Command& command : kCommands) known.emplace_back(command.name);
  std::string suggestion = suggestion_for(typed, known);
  if (!suggestion.empty() || (!contains(typed, ":") && !os::path_exists(typed))) return suggestion;
  return "To diagnose a file or another source, put 'explain' before it. ";
}

Result<int> run_named(const std::string& name, std::vector<std::string> arguments, bool stands_in) {
  const auto* command = std::ranges::find(kCommands, name, &Command::name);
  if (command == kCommands.end())
    return fail_usage("there is no command '{}'\n{}See 'gpuwhy help'.", name, hint_for(name));
  CommandLine line(name, command->purpose, std::move(arguments));
  if (stands_in) line.stand_in();
  return command->run(line).map_error(
      [&](const Error& error) { return with_gpu_flag_as_typed(error, line.arguments()); });
}

}  // namespace

std::vector<CommandHelp> describe_commands() {
  std::vector<CommandHelp> all;
  all.reserve(kCommands.size());
  for (const Command& command : kCommands) {
    CommandLine line(std::string(command.name), command.purpose, {});
    line.only_describe();
    command.run(line);
    all.push_back(line.help());
  }
  return all;
}

Result<int> run_command_line(std::vector<std::string> arguments) {
  if (arguments.empty()) arguments.emplace_back(os::has_interactive_terminal() ? "top" : "status");
  if (is_query_flag(arguments.front()))
    arguments.insert(arguments.begin(), std::ranges::any_of(arguments, is_report_flag) ? "smi" : "query");
  const std::string name = arguments.front();
  if (name == "--python-api") {
    CommandLine line("explain", "", {arguments.begin() + 1, arguments.end()});
    return python_api_command(line);
  }
  if (name == "-h" || name == "--help") return run_named("help", {}, false);
  if (name == "--version") return done_unless_failed(os::print("gpuwhy " GPUWHY_VERSION "\n"));
  return run_named(name, {arguments.begin() + 1, arguments.end()}, false);
}

Result<int> run_standing_in(const std::string& name, std::vector<std::string> arguments) {
  return run_named(name, std::move(arguments), true);
}

}  // namespace gpuwhy::cli
