#include <algorithm>

#include "app/job_environment.h"
#include "app/kernel_faults.h"
#include "app/snapshot.h"
#include "cli/commands.h"
#include "cli/values.h"
#include "collect/install/bus_devices.h"
#include "collect/install/installation_reader.h"
#include "os/clock.h"
#include "os/console.h"
#include "view/json/machine_json.h"
#include "view/text/doctor_text.h"

namespace gpuwhy::cli {
namespace {

struct Options {
  sources::SourceOptions source;
  machine::Grade fail_on = machine::Grade::Critical;
  bool health = false;
  std::optional<int> gpu_count;
  std::optional<Duration> within;
  bool wake = false;
  bool json = false;
};

void declare(CommandLine& line, Options& options) {
  line.examples({{"gpuwhy doctor", "why can no job use the GPU?"},
                 {"gpuwhy doctor --health --gpu-count 8", "in a Slurm prolog"},
                 {"gpuwhy doctor --json --fail-on warning", "in a provisioning script"}});
  line.flag("--health", options.health, "Check only that the GPUs can run jobs, and answer in one line");
  line.parsed("--gpu-count", "N", parse_gpu_count, options.gpu_count, "Fail if the driver sees fewer GPUs than this");
  line.parsed("--within", "TIME", parse_positive_duration, options.within,
              "Ignore GPU faults in the kernel log that are older than this, such as 1h (default: count all since the "
              "driver was loaded)");
  line.flag("--json", options.json, "Print JSON");
  line.choice<machine::Grade>(
      "--fail-on", {{"warning", machine::Grade::Warning}, {"critical", machine::Grade::Critical}}, options.fail_on,
      "Exit with status 3 if a problem is at least this severe (default critical)");
  line.flag("--wake", options.wake, "Ask the driver even if that wakes a sleeping GPU");
  line.text("--sysroot", "DIR", options.source.live.sysroot,
            "Read proc/, sys/ and dev/ under DIR, such as the host's root mounted in a container");
}

// NVIDIA's library opens every one of its GPUs as it starts.
bool asking_would_wake_a_gpu(const Installation& installation) {
  return std::ranges::any_of(installation.gpus,
                             [](const BusGpu& gpu) { return gpu.asleep && gpu.kernel_driver == "nvidia"; });
}

machine::Examination examine(const Options& options) {
  const std::string& sysroot = options.source.live.sysroot;
  machine::Examination examination{.installation = collect::read_installation(sysroot)};
  examination.left_asleep = !options.wake && asking_would_wake_a_gpu(examination.installation);
  if (!examination.left_asleep) {
    sources::SourceOptions source = options.source;
    source.live.focus.may_wake = options.wake;
    if (auto snapshot = app::take_snapshot(source)) {
      examination.gpus = std::move(snapshot->gpus);
      examination.events = std::move(snapshot->events);
    } else {
      examination.driver_failure = snapshot.error().message;
    }
    // Asking may have loaded the module and made its nodes.
    examination.installation = collect::read_installation(sysroot);
  }
  examination.bus = collect::read_bus_devices(examination.installation.gpus, sysroot);
  examination.expected_gpus = options.gpu_count;
  app::read_kernel_faults(sysroot, options.within, examination);
  const std::vector<diagnose::GpuStatus> main_gpus = machine::of_main_vendor(examination.gpus);
  examination.environment = app::read_job_environment(main_gpus.empty() ? "" : main_gpus.front().gpu->vendor);
  return examination;
}

}  // namespace

Result<int> doctor_command(CommandLine& line) {
  Options options;
  declare(line, options);
  if (auto ended = line.parse()) return *ended;
  if (auto usable = sources::check_sysroot(options.source.live.sysroot); !usable) return fail(usable.error());
  const machine::CheckResults results =
      (options.health ? machine::run_health_checks : machine::run_checks)(examine(options));
  const auto printed = os::print(options.json     ? view::doctor_json(results)
                                 : options.health ? view::health_line(results)
                                                  : view::doctor_text(results, os::display_of(os::Stream::Out)));
  if (!printed) return fail(printed.error());
  return machine::worst_of(results) >= options.fail_on ? kFindingMet : kDone;
}

}  // namespace gpuwhy::cli
