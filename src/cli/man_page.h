#pragma once

#include <string>
#include <vector>

#include "cli/command_line.h"

namespace gpuwhy::cli {

// gpuwhy(1), in roff.
std::string man_page(const std::vector<CommandHelp>& commands);

}  // namespace gpuwhy::cli
