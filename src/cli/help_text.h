#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/command_help.h"

// What --help prints. It fits 80 columns, and begins with what most readers came for.
namespace gpuwhy::cli {

std::string help_text(const CommandHelp& command);

// Of gpuwhy as a whole.
std::string overview_text(const std::vector<CommandHelp>& commands);

// Lines that can be pasted into a shell, each with its purpose as a comment.
std::string examples_text(std::span<const CommandHelp::Example> examples, size_t indent);

}  // namespace gpuwhy::cli
