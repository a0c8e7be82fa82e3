#pragma once

#include "cli/command_line.h"
#include "view/smi/monitor.h"

namespace gpuwhy::cli {

// The whole of dmon or pmon. `groups` is the default of -s, and `groups_help` says what its letters are.
Result<int> run_monitor(CommandLine& line, view::smi::Monitor::Of of, std::string groups,
                        const std::string& groups_help);

}  // namespace gpuwhy::cli
