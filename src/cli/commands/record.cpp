#include "app/consume.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/shared_options.h"
#include "collect/job/step_throughput.h"
#include "os/console.h"
#include "os/signals.h"
#include "store/recorder.h"

namespace gpuwhy::cli {
namespace {

struct Options {
  sources::SourceOptions source;
  OutputOptions output;
};

void declare(CommandLine& line, Options& options) {
  line.examples({{"gpuwhy record -o night.gpuwhy", "record until Ctrl-C"},
                 {"gpuwhy record -o step.gpuwhy --for 5m --gpu 0", "record one GPU for five minutes"},
                 {"ssh node gpuwhy record -o - --for 10s | gpuwhy explain -", "explain another machine"}});
  add_output_options(line, options.output, "The recording to write (required); - for stdout");
  add_length_option(line, options.source, "Stop after this long");
  add_source_options(line, options.source);
  add_stacks_option(line, options.source.live);
  add_nccl_option(line, options.source);
  add_progress_option(line, options.source.live);
  add_server_options(line, options.source);
}

}  // namespace

Result<int> record_command(CommandLine& line) {
  Options options;
  declare(line, options);
  if (auto ended = line.parse()) return *ended;
  const std::string& path = options.output.path;
  if (path.empty()) return fail_usage("--output is required: say where to record, as in -o night.gpuwhy");
  if (path == "-" && os::is_terminal(os::Stream::Out))
    return fail_usage("a recording is binary; send it to a file or a pipe, not to the terminal");
  if (auto free = sources::check_output_of(options.source, path, options.output.force); !free)
    return fail(free.error());
  os::stop_gracefully_on_signals();
  os::survive_write_failures();
  auto source = sources::open_source(options.source).map([&](std::unique_ptr<Source> opened) {
    return collect::with_node_progress(std::move(opened), options.source.live.clock);
  });
  if (!source) return fail(source.error());

  // Made at the first sample, so that a source that fails at once leaves no file and replaces none.
  std::optional<store::Recorder> recorder;
  Sample last;
  double seconds = 0;
  auto done = app::consume(**source, {"Recording", options.source.live.length}, [&](Sample& sample) -> Result<> {
    if (!recorder) {
      auto created = store::Recorder::create(path, options.output.force, (*source)->info());
      if (!created) return fail(created.error());
      recorder = std::move(*created);
    }
    last.time = sample.time;
    seconds += to_seconds(sample.span);
    return recorder->add(sample);
  });
  if (!recorder) return fail(done ? Error{"there was nothing to record"} : done.error());
  for (std::string& note : (*source)->notes()) last.note(std::move(note));
  if (done && !last.events.empty()) done = recorder->add(last);
  const auto finished = recorder->finish();
  if (!done || !finished) return fail(done ? finished.error() : done.error());
  if (path != "-")
    os::tell(sprint("recorded {} to {}. Read it with: gpuwhy explain {}", human_duration(seconds), path, path));
  return kDone;
}

}  // namespace gpuwhy::cli
