#include "app/output_name.h"
#include "app/report_file.h"
#include "app/run/job_source.h"
#include "app/run/run_job.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/shared_options.h"
#include "cli/values.h"
#include "os/console.h"
#include "os/output_file.h"

namespace gpuwhy::cli {
namespace {

constexpr Duration kUsualTrace = 2s;
constexpr Duration kLongestTrace = 60s;  // the job holds all its events in memory

void declare(CommandLine& line, app::RunOptions& options, OutputOptions& output, bool& traces) {
  line.examples(
      {{"gpuwhy run -- python train.py", "explain the job"},
       {"gpuwhy run -o train.gpuwhy -- torchrun train.py", "also keep a recording"},
       {"gpuwhy run --report train.html -- python train.py", "also write charts"},
       {"gpuwhy run -o %j.gpuwhy -- srun python train.py", "watch all Slurm nodes"},
       {"gpuwhy run --name nightly -- python train.py", "compare with past runs"},
       {"gpuwhy run --kill-on-hang 5m -- torchrun train.py", "end the job if it hangs"},
       {"gpuwhy run --trace -- python train.py", "also look at the kernels"},
       {"gpuwhy run --fail-on warning --json-file v.json -- ./bench", "as a check in CI"},
       {"gpuwhy run --model ./llama --seq 8k -- python train.py", "also give MFU"}},
      "The verdict goes to stderr. The job's terminal, signals and exit status are the same as without gpuwhy.");
  line.operands("-- COMMAND...");
  line.common({"COMMAND...", "--output", "--report", "--json", "--kill-on-hang", "--name"});
  add_output_options(line, output,
                     "Save the recording as FILE; %j, %h and %r stand for the Slurm job, the host and the rank");
  line.text("--report", "FILE", options.report, "Also write an HTML report with charts");
  line.flag("--json", options.json, "Print the verdict as JSON");
  line.text("--json-file", "FILE", options.json_file, "Also write the verdict to FILE, as JSON");
  add_fail_on_option(line, options.fail_on,
                     "Exit with status 3 if the job succeeds but a finding is at least this severe");
  line.parsed("--kill-on-hang", "TIME", parse_positive_duration, options.kill_on_hang,
              "End the job once a confirmed hang has lasted this long, and exit with status 75");
  line.flag("--trace", traces,
            "Have PyTorch trace its kernels once, which slows the job for some seconds. A job that exits just then can "
            "crash");
  line.parsed("--trace-for", "TIME", parse_positive_duration, options.trace_length,
              "The same as --trace, with this length in place of 2s");
  add_live_options(line, options.source);
  line.parsed("--name", "NAME", parse_name, options.name,
              "Remember this run, and warn if it is slower than earlier runs with the same name");
  line.flag("--simulate-gpu", options.simulates_gpu,
            "For the tutorial: watch one simulated GPU instead of the real ones; the job must be written for it");
  add_stacks_option(line, options.source.live);
  add_nccl_option(line, options.source);
  add_progress_option(line, options.source.live);
  add_server_options(line, options.source);
  // A job that has waited hours in a queue is not stopped for the sake of a price.
  add_assumption_options(line, options.assumptions, {.mistakes_are_fatal = false});
}

Result<> check_simulation(const app::RunOptions& options) {
  if (!options.simulates_gpu) return {};
  if (!options.name.empty())
    return fail_usage("--simulate-gpu cannot be used with --name: a simulated run is not kept as a baseline");
  if (options.source.live.bmc.asked_for || !options.source.dcgm_exporter.empty())
    return fail_usage("--simulate-gpu cannot be used with --bmc or --dcgm-exporter, which read real hardware");
  if (app::is_srun(options.job))
    return fail_usage("--simulate-gpu cannot be used with srun: the simulated GPU is only on this machine");
  return {};
}

Result<> check_trace(const app::RunOptions& options) {
  if (options.trace_length > kLongestTrace) return fail_usage("--trace-for can be at most 60s");
  if (options.trace_length && app::is_srun(options.job))
    return fail_usage("--trace reaches only this machine, so put srun first: srun gpuwhy run --trace -- COMMAND");
  return {};
}

Result<> check_outputs(const app::RunOptions& options) {
  const std::array<std::pair<const char*, std::string>, 3> files{
      {{"-o", options.recording}, {"--report", options.report}, {"--json-file", options.json_file}}};
  for (const auto* file = files.begin(); file != files.end(); ++file) {
    if (file->second == "-") return fail_usage("{} - is not possible here: stdout is the job's", file->first);
    for (const auto* earlier = files.begin(); earlier != file && !file->second.empty(); ++earlier) {
      if (earlier->second == file->second) return fail_usage("{} and {} need a file each", earlier->first, file->first);
    }
  }
  // CI would take an earlier run's JSON for this one's.
  for (const std::string& path : {options.recording, options.json_file}) {
    if (auto free = os::check_output(path, options.force); !free) return free;
  }
  // Told now, while it can still be mended, and tried again at the end.
  for (const auto& [what, path] : {std::pair{"report", options.report}, {"JSON file", options.json_file}}) {
    if (const auto free = app::check_report_file(path, options.force); !free)
      os::tell(sprint("the {} cannot be written as things stand: {} The job runs all the same.", what,
                      as_sentence(free.error().message)));
  }
  return {};
}

}  // namespace

Result<int> run_command(CommandLine& line) {
  app::RunOptions options{.version = GPUWHY_VERSION};
  OutputOptions output;
  bool traces = false;
  declare(line, options, output, traces);
  options.job = line.take_words_after_dashes();
  std::vector<std::string> misplaced;
  line.rest("COMMAND", misplaced, "The job to run, after --");
  auto ended = line.parse();
  const bool asked_for_help = ended && *ended;
  if (!asked_for_help && (options.job.empty() || !misplaced.empty()))
    return fail_usage("put the job after --, as in: gpuwhy run -- python train.py");
  if (ended) return *ended;
  options.recording = output.path;
  options.force = output.force;
  options.report = app::output_name(options.report);
  options.json_file = app::output_name(options.json_file);
  if (auto usable = check_simulation(options); !usable) return fail(usable.error());
  if (traces && !options.trace_length) options.trace_length = kUsualTrace;
  if (auto usable = check_trace(options); !usable) return fail(usable.error());
  if (auto usable = check_outputs(options); !usable) return fail(usable.error());
  const app::RunEnd end = app::run_job(options);
  if (end.job.shell_status() != 0 || !options.fail_on) return os::end_likewise(end.job);
  // A check that could not be made has not passed.
  if (!end.worst) return kFailed;
  return *end.worst >= *options.fail_on ? kFindingMet : kDone;
}

}  // namespace gpuwhy::cli
