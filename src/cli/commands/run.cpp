#include "app/consume.h"
#include "app/job_end.h"
#include "app/job_progress.h"
#include "app/output_name.h"
#include "app/report_file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/shared_options.h"
#include "cli/values.h"
#include "collect/job/progress_file.h"
#include "collect/python/stack_source.h"
#include "os/console.h"
#include "os/environment.h"
#include "os/output_file.h"
#include "os/signals.h"
#include "publish/push/otlp/job_trace.h"
#include "sources/remote/slurm.h"
#include "store/recorder.h"
#include "view/json/json.h"
#include "view/report/html.h"
#include "view/text/explain_text.h"

namespace gpuwhy::cli {
namespace {

struct Options {
  sources::SourceOptions source;
  diagnose::Assumptions assumptions;
  OutputOptions output;
  std::string report;
  bool json = false;
  std::string name;  // of the workload, for its baseline
  std::vector<std::string> job;
};

void declare(CommandLine& line, Options& options) {
  line.examples({{"gpuwhy run -- python train.py", "the verdict only"},
                 {"gpuwhy run -o train.gpuwhy -- torchrun train.py", "and keep the recording"},
                 {"gpuwhy run --report train.html -- python train.py", "and write a page with charts"},
                 {"gpuwhy run -o %j.gpuwhy -- srun python train.py", "on all of a Slurm job's nodes"},
                 {"gpuwhy run --name nightly -- python train.py", "and notice a regression"}},
                "The job's terminal, signals and exit status are as they would be without gpuwhy.");
  add_output_options(line, options.output,
                     "Keep the recording in FILE; %j, %h and %r are the job, the host and the rank");
  line.text("--report", "FILE", options.report, "Also write an HTML report; --force applies to it too");
  line.flag("--json", options.json, "Give the verdict as JSON");
  add_live_options(line, options.source);
  line.parsed("--name", "NAME", parse_name, options.name,
              "Remember this run, and hold it against earlier ones of that name");
  add_stacks_option(line, options.source.live);
  add_throughput_options(line, options.source.live);
  // A job that has waited hours in a queue is not stopped for the sake of a price.
  add_assumption_options(line, options.assumptions, {.mistakes_are_fatal = false});
}

void tell_output_failed(const Error& error) {
  os::tell(sprint("{} The job is not affected.", as_sentence(error.message)));
}

void tell_trace_failed(const Error& error) { tell_output_failed({"the trace is not sent: " + error.message}); }

// On stderr, since stdout is the job's.
Result<> print_verdict(const diagnose::Diagnosis& diagnosis, const SourceInfo& source, bool json) {
  if (json) return os::print(view::explain_json(diagnosis, source), os::Stream::Err);
  if (diagnosis.run.gpus.empty() && diagnosis.findings.empty()) {
    os::tell("none of the job's processes was seen on a GPU.");
    for (const std::string& note : diagnosis.notes) os::tell(note);
    return {};
  }
  return os::print("\n" + view::explain_text(diagnosis, source, os::display_of(os::Stream::Err)), os::Stream::Err);
}

Result<std::unique_ptr<Source>> open_job(Options& options, const os::SupervisedJob& job) {
  sources::Selection selection = std::exchange(options.source.selection, {});
  const auto chosen = [&](std::unique_ptr<Source> all) { return sources::select(std::move(all), selection, true); };
  if (base_name(options.job.front()) != "srun") {
    selection.pids = {job.ancestor};
    collect::LiveOptions with_stacks = options.source.live;
    with_stacks.stacks.open_memory = job.open_memory;
    options.source.live.stacks = {};  // until the job's own processes are chosen
    return sources::open_source(options.source).map([&](std::unique_ptr<Source> all) {
      return collect::with_stacks(chosen(std::move(all)), with_stacks);
    });
  }
  // Its tasks are children of Slurm's daemons, mostly on other machines.
  const auto step = sources::wait_for_step_of(job.ancestor);
  if (!step) return fail(step.error());
  return sources::open_source(
             {.source = sprint("{}{}", sources::kSlurmPrefix, *step),
              .live = {.interval = options.source.live.interval, .stacks = options.source.live.stacks}})
      .map(chosen);
}

Result<> monitor(Options options, const os::SupervisedJob& job, const std::optional<publish::otlp::JobTrace>& trace) {
  const auto opened = open_job(options, job);
  if (!opened) return fail(opened.error());
  const std::unique_ptr<Source>& source = *opened;

  std::optional<store::Recorder> recorder;
  if (!options.output.path.empty()) {
    store::Recorder::create(options.output.path, options.output.force, source->info())
        .map([&](store::Recorder created) { recorder = std::move(created); })
        .map_error(tell_output_failed);
  }
  diagnose::Engine engine(source->info().time_base, options.assumptions);
  std::optional<view::History> history;
  if (!options.report.empty()) history.emplace();
  if (history) engine.watch([&](const Window& window) { history->add(window); });
  sources::TimeLimit time_limit;
  const auto take = [&](const Sample& sample) {
    // At the limit, Slurm kills all that is left as soon as the batch script has died.
    if (!os::stop_requested() && time_limit.is_near()) {
      if (!options.json) os::tell("the job's time limit is about to end it, so this is the verdict so far.");
      os::request_stop();
    }
    if (history) history->add(sample);
    engine.add(sample);
    if (recorder && !recorder->add(sample).map_error(tell_output_failed)) recorder.reset();
    return Result<>();
  };
  auto done = app::consume(*source, {}, take);
  if (const auto end = job.end()) take(app::job_end_sample(*end, engine.so_far().run, options.name));
  if (recorder) recorder->finish().map_error(tell_output_failed);
  if (!done) return done;

  const diagnose::Diagnosis diagnosis = app::conclude(engine, *source);
  const SourceInfo info = source->info();
  auto printed = print_verdict(diagnosis, info, options.json);
  if (history) {
    history->finish();
    // The recording exists by now, so any other name for it is recognized.
    app::check_report_file(options.report, options.output.force, {options.output.path})
        .and_then([&] {
          const view::ReportedRun run{diagnosis, info, *history};
          return app::write_report_file(options.report, options.output.force, view::report_page(run, GPUWHY_VERSION),
                                        {run});
        })
        .map([&] {
          if (!options.json) os::tell(sprint("the report is in {}", options.report));
        })
        .map_error(tell_output_failed);
  }
  if (const auto end = job.end(); end && trace)
    trace->send(diagnosis, *end, GPUWHY_VERSION).map_error(tell_trace_failed);
  return printed;
}

os::JobEnd run_monitored(Options options) {
  // A file that the user has named is theirs, and stays. What is already in it is not this job's.
  std::optional<app::JobProgressFile> own_file;
  std::string& progress = options.source.live.progress_file;
  if (progress.empty()) progress = os::environment_variable(collect::kProgressVariable);
  if (progress.empty()) progress = own_file.emplace(options.job).path();
  options.source.live.progress_from = os::file_size(progress);
  // A job may count on the variable, so it is set even if there is nowhere to write.
  os::set_environment_variable(collect::kProgressVariable, progress.empty() ? "/dev/null" : progress);
  const auto trace =
      publish::otlp::JobTrace::begin(options.job, options.name).map_error(tell_trace_failed).value_or(std::nullopt);
  if (trace) os::set_environment_variable("TRACEPARENT", trace->traceparent());
  const os::JobEnd end = os::supervise_job(options.job, [&](const os::SupervisedJob& job) {
    const auto done = monitor(options, job, trace);
    if (!done) os::tell(sprint("not monitoring the job: {}", done.error().message));
  });
  // A trainer that outlives its launcher would die of a missing file.
  if (own_file && end.left_processes) own_file->leave_behind();
  return end;
}

}  // namespace

Result<int> run_command(CommandLine& line) {
  Options options;
  declare(line, options);
  options.job = line.take_words_after_dashes();
  std::vector<std::string> misplaced;
  line.rest("COMMAND", misplaced, "The job, after --");
  auto ended = line.parse();
  const bool asked_for_help = ended && *ended;
  if (!asked_for_help && (options.job.empty() || !misplaced.empty()))
    return fail_usage("put the job after --, as in: gpuwhy run -- python train.py");
  if (ended) return *ended;
  options.report = app::output_name(options.report);
  if (options.output.path == "-") return fail_usage("-o - is not possible here: stdout is the job's");
  if (options.report == "-") return fail_usage("--report - is not possible here: stdout is the job's");
  if (!options.report.empty() && options.report == options.output.path)
    return fail_usage("-o and --report need a file each");
  if (auto free = os::check_output(options.output.path, options.output.force); !free) return fail(free.error());
  // Told now, while it can still be mended, and tried again at the end.
  if (const auto free = app::check_report_file(options.report, options.output.force); !free)
    os::tell(sprint("the report cannot be written as things stand: {} The job runs all the same.",
                    as_sentence(free.error().message)));
  return os::end_likewise(run_monitored(std::move(options)));
}

}  // namespace gpuwhy::cli
