#pragma once

#include <string>
#include <vector>

#include "cli/command_line.h"

// A command is a file in this folder, a line here, and a row in commands.cpp.
namespace gpuwhy::cli {

Result<int> explain_command(CommandLine& line);
Result<int> status_command(CommandLine& line);
Result<int> top_command(CommandLine& line);
Result<int> run_command(CommandLine& line);
Result<int> record_command(CommandLine& line);
Result<int> report_command(CommandLine& line);
Result<int> export_command(CommandLine& line);
Result<int> compare_command(CommandLine& line);
Result<int> serve_command(CommandLine& line);
Result<int> release_command(CommandLine& line);
Result<int> usage_command(CommandLine& line);
Result<int> manual_command(CommandLine& line);
Result<int> help_command(CommandLine& line);
Result<int> mfu_command(CommandLine& line);
Result<int> smi_command(CommandLine& line);
Result<int> query_command(CommandLine& line);
Result<int> dmon_command(CommandLine& line);
Result<int> pmon_command(CommandLine& line);
Result<int> topo_command(CommandLine& line);
Result<int> nvlink_command(CommandLine& line);
Result<int> pick_command(CommandLine& line);
Result<int> doctor_command(CommandLine& line);

// It has no row, so that the help and the completions leave it out.
Result<int> python_api_command(CommandLine& line);

// Whether it is one of nvidia-smi's flags, which `query` also takes straight after the program's name.
bool is_query_flag(std::string_view argument);

// `arguments` are those after the program's name.
Result<int> run_command_line(std::vector<std::string> arguments);

// Runs the command `name` in nvidia-smi's place.
Result<int> run_standing_in(const std::string& name, std::vector<std::string> arguments);

std::vector<CommandHelp> describe_commands();

}  // namespace gpuwhy::cli
