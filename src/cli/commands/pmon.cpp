#include "cli/commands.h"
#include "cli/smi_monitor.h"

namespace gpuwhy::cli {

Result<int> pmon_command(CommandLine& line) {
  line.examples({{"gpuwhy pmon", "each process's utilization, every second"},
                 {"gpuwhy pmon -s um -c 1", "once, with its memory"}});
  return run_monitor(line, view::smi::Monitor::Of::Processes, "u", "The columns to show: u utilization, m memory");
}

}  // namespace gpuwhy::cli
