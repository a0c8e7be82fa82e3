#include "app/consume.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/shared_options.h"
#include "diagnose/account/server_tracker.h"
#include "os/console.h"
#include "os/signals.h"
#include "view/json/json.h"
#include "view/text/readings_text.h"
#include "view/text/sensors_text.h"
#include "view/text/servers_text.h"
#include "view/text/status_text.h"

namespace gpuwhy::cli {
namespace {

struct Options {
  sources::SourceOptions source;
  bool all = false;
  bool json = false;
  bool sensors = false;
  bool watch = false;
};

void declare(CommandLine& line, Options& options) {
  line.examples({{"gpuwhy status", "now"},
                 {"gpuwhy status --watch", "every second"},
                 {"gpuwhy status --all --gpu 0", "every reading of one GPU"},
                 {"gpuwhy status --json --gpu 0", "for a script"}});
  line.flag("--all", options.all, "List every reading, limit and throttle reason, with why any is missing");
  line.flag("--json", options.json, "Print JSON (with --watch, a line for each update)");
  line.flag("--sensors", options.sensors, "Wait for the BMC, and list its every fan, supply and thermometer");
  line.flag("--watch", options.watch, "Keep updating until Ctrl-C");
  add_length_option(line, options.source, "With --watch, stop after this long");
  add_source_options(line, options.source);
}

}  // namespace

Result<int> status_command(CommandLine& line) {
  Options options;
  declare(line, options);
  if (auto ended = line.parse()) return *ended;
  constexpr std::string_view kClearScreen = "\x1b[H\x1b[J";
  os::stop_gracefully_on_signals();
  const bool live = options.source.is_watched();
  if (options.watch && !live && !options.source.is_arriving())
    return fail_usage("--watch needs this machine, a pipe or --follow; a file has only its last moment to show");
  options.source.live.lookback = diagnose::kStatusLookback;
  if (!options.watch) options.source.live.length = 0s;
  // Where this reading blocks, its turn would not come in so short a look.
  if (options.all && !options.watch) options.source.live.focus.each_tick = {Metric::PcieTx, Metric::PcieRx};
  options.source.live.bmc.wait = options.sensors;
  if (options.sensors && options.source.is_live() && options.source.live.bmc.url.empty())
    return fail_usage("--sensors needs a BMC: give --bmc URL, or a [bmc] table in config.toml");
  auto source = sources::open_source(options.source);
  if (!source) return fail(source.error());

  diagnose::StatusTracker tracker;
  diagnose::ServerTracker server_tracker;
  const auto servers = [&] { return server_tracker.servers(diagnose::with_instances(tracker.gpus()), {}); };
  view::SensorList sensors;
  const SourceInfo info = (*source)->info();
  const auto show = [&] {
    if (options.json)
      return os::print(view::status_json(tracker.gpus(), info, options.watch, options.all, sensors, servers()));
    const os::Display display = os::display_of(os::Stream::Out);
    const auto gpus = tracker.gpus();
    std::string table =
        (options.sensors || options.all ? view::sensors_table : view::sensors_summary)(sensors, display);
    if (const std::string lines = view::servers_text(servers(), display); !lines.empty())
      table = lines + (table.empty() ? "" : "\n") + table;
    if (!gpus.empty() || table.empty())
      table = (options.all ? view::readings_text : view::status_text)(gpus, info, display) +
              (table.empty() ? "" : "\n") + table;
    return os::print(!options.watch                       ? table
                     : os::takes_escapes(os::Stream::Out) ? std::string(kClearScreen) + table
                                                          : table + '\n');
  };
  std::optional<Time> first;
  Time last;
  const auto done = app::consume(**source, {.verb = live || options.watch ? "" : "Reading"}, [&](Sample& sample) {
    for (const Event& event : sample.events) {
      if (live && event.kind == EventKind::Note) os::tell(event.text);
    }
    // The last sample of a job's recording tells only how it ended.
    const auto is_the_jobs = [](const Observation& any) { return any.entity->kind == EntityKind::Job; };
    if (!std::ranges::all_of(sample.observations, is_the_jobs)) sensors = view::sensors_of(sample);
    if (!sample.observations.empty()) {
      first = first.value_or(sample.time);
      last = sample.time;
    }
    server_tracker.add(sample);
    tracker.add(std::move(sample));
    return options.watch ? show() : Result<>();
  });
  if (!done) return fail(done.error());
  for (const std::string& note : (*source)->notes()) os::tell(note);
  if (info.kind == SourceKind::FlightRecorder) return fail("dumps have no GPU readings. See 'gpuwhy explain'.");
  if (tracker.gpus().empty() && servers().empty() && sensors.sensors.empty()) return fail("no GPU could be read");
  if (options.sensors && sensors.sensors.empty()) return fail("{} has no readings from a BMC", info.name);
  if (options.watch) return kDone;
  const Result<> shown = show();
  const Duration length = last - first.value_or(last);
  if (shown && !live && !options.json && info.kind != SourceKind::Demo && length > diagnose::kStatusSpan) {
    os::tell(sprint("this is only the last moment, at {}. For the whole {}, use 'gpuwhy explain'.",
                    describe_time(last, info.time_base), human_duration(to_seconds(length))));
  }
  return done_unless_failed(shown);
}

}  // namespace gpuwhy::cli
