#pragma once

#include <string>
#include <vector>

#include "cli/command_line.h"

// Scripts that complete commands, options, their fixed choices, file names and demo scenarios.
namespace gpuwhy::cli {

std::string bash_completions(const std::vector<CommandHelp>& commands);
std::string zsh_completions(const std::vector<CommandHelp>& commands);
std::string fish_completions(const std::vector<CommandHelp>& commands);

}  // namespace gpuwhy::cli
