#include "cli/commands.h"

#include <algorithm>
#include <array>

#include "cli/smi_flags.h"
#include "os/console.h"

namespace gpuwhy::cli {
namespace {

struct Command {
  std::string_view name;
  Result<int> (*run)(CommandLine& line);
  const char* purpose;
};

constexpr auto kCommands = std::to_array<Command>({
    {"explain", explain_command, "Say why a GPU job is slow, and what to try"},
    {"status", status_command, "Show one line a GPU, with its state and processes; load is the mean of the last 3 s"},
    {"top", top_command, "Watch GPUs, findings and processes in the terminal, or replay a recording"},
    {"run", run_command, "Run a job, and explain it on stderr when it ends"},
    {"record", record_command, "Record readings to a file, for explaining later"},
    {"report", report_command, "Write the diagnosis and its charts as one HTML file"},
    {"export", export_command, "Write readings as CSV or JSON Lines"},
    {"compare", compare_command, "Say what changed between two runs, and whether it exceeds the noise"},
    {"serve", serve_command, "Export metrics, keep history, raise alerts and serve a web page"},
    {"release", release_command, "Make serve let go of the driver, for a GPU reset, a MIG change or a driver reload"},
    {"usage", usage_command, "Add up GPU-hours, energy and money by user, job, pod or cause of loss"},
    {"mfu", mfu_command, "Work out MFU, HFU or MBU from a model's size and a throughput"},
    {"smi", smi_command, "Stand in for nvidia-smi on any vendor: its table, -q, XML and exit statuses"},
    {"query", query_command, "Answer nvidia-smi's --query-gpu, --query-compute-apps and -L, on any vendor"},
    {"dmon", dmon_command, "Print a line for each GPU every second, as nvidia-smi dmon does"},
    {"pmon", pmon_command, "Print a line for each process every second, as nvidia-smi pmon does"},
    {"topo", topo_command, "Show the links between GPUs, their NUMA nodes and their CPUs"},
    {"nvlink", nvlink_command, "Print each NVLink's speed or errors, as nvidia-smi nvlink does"},
    {"pick", pick_command, "Choose free, healthy GPUs, for CUDA_VISIBLE_DEVICES"},
    {"doctor", doctor_command, "Check the installation, and give the cure for each fault"},
    {"manual", manual_command, "Print the man page, or the completions for bash, zsh or fish"},
});

std::string general_help() {
  std::string text =
      "gpuwhy says why a GPU job is slow. With no command, it is top on a terminal, and otherwise status.\n"
      "Usage: gpuwhy [--help] [--version] [COMMAND] [OPTIONS]\n\nCommands:\n";
  for (const Command& command : kCommands) text += sprint("  {:<11} {}\n", command.name, command.purpose);
  return sprint("{}\n{}\n", text,
                examples_text({{"gpuwhy explain", "why is the job on this machine slow?"},
                               {"gpuwhy run -- python train.py", "explain a whole run"},
                               {"gpuwhy explain demo:input-starved", "try it with no GPU"},
                               {"gpuwhy explain --help", "a command's options"}}));
}

Result<int> run_named(const std::string& name, std::vector<std::string> arguments, bool stands_in) {
  const auto* command = std::ranges::find(kCommands, name, &Command::name);
  if (command == kCommands.end()) return fail_usage("there is no command '{}'\nSee 'gpuwhy --help'.", name);
  CommandLine line(name, command->purpose, std::move(arguments));
  if (stands_in) line.stand_in();
  return command->run(line).map_error(
      [&](const Error& error) { return with_gpu_flag_as_typed(error, line.arguments()); });
}

}  // namespace

std::vector<CommandHelp> describe_commands() {
  std::vector<CommandHelp> all;
  for (const Command& command : kCommands) {
    CommandHelp& help = all.emplace_back(CommandHelp{std::string(command.name), command.purpose});
    CommandLine line(help.name, help.purpose, {});
    line.only_describe(help);
    command.run(line);
    help.options.push_back({{"-h", "--help"}, "", "Print this command's help"});
  }
  return all;
}

Result<int> run_command_line(std::vector<std::string> arguments) {
  if (arguments.empty()) arguments.emplace_back(os::has_interactive_terminal() ? "top" : "status");
  if (is_query_flag(arguments.front()))
    arguments.insert(arguments.begin(), std::ranges::any_of(arguments, is_report_flag) ? "smi" : "query");
  const std::string name = arguments.front();
  if (name == "-h" || name == "--help") return done_unless_failed(os::print(general_help()));
  if (name == "--python-api") {
    CommandLine line("explain", "", {arguments.begin() + 1, arguments.end()});
    return python_api_command(line);
  }
  if (name == "--version") return done_unless_failed(os::print("gpuwhy " GPUWHY_VERSION "\n"));
  return run_named(name, {arguments.begin() + 1, arguments.end()}, false);
}

Result<int> run_standing_in(const std::string& name, std::vector<std::string> arguments) {
  return run_named(name, std::move(arguments), true);
}

}  // namespace gpuwhy::cli
