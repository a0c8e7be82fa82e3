#pragma once

#include <string>
#include <vector>

#include "cli/command_help.h"

namespace gpuwhy::cli {

// docs/reference/options.md: what every command's --help says, in Markdown, with each shared option described once.
std::string options_page(const std::vector<CommandHelp>& commands);

}  // namespace gpuwhy::cli
