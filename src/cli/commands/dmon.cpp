#include "cli/commands.h"
#include "cli/smi_monitor.h"

namespace gpuwhy::cli {

Result<int> dmon_command(CommandLine& line) {
  line.examples({{"gpuwhy dmon", "power, utilization and clocks"},
                 {"gpuwhy dmon -s ua -o T", "utilization next to real activity"},
                 {"gpuwhy dmon --gpm-metrics 2,5,10", "the same, with nvidia-smi's flag"},
                 {"gpuwhy dmon run.gpuwhy -d 10", "a recording, in steps of 10 s"}});
  return run_monitor(
      line, view::smi::Monitor::Of::Gpus, "puc",
      "The columns to show: p power and temperature, u utilization, c clocks, v throttling, m memory, e errors, "
      "t PCIe traffic, a activity of the SMs (streaming multiprocessors), tensor cores and memory");
}

}  // namespace gpuwhy::cli
