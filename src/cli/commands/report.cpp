#include "app/examine.h"
#include "app/report_file.h"
#include "cli/commands.h"
#include "cli/shared_options.h"
#include "os/console.h"
#include "os/signals.h"
#include "view/report/html.h"
#include "view/text/explain_text.h"

namespace gpuwhy::cli {
namespace {

struct Options {
  sources::SourceOptions source;
  diagnose::Assumptions assumptions;
  OutputOptions output;
};

constexpr const char* kUsualFile = "gpuwhy-report.html";

void declare(CommandLine& line, Options& options) {
  line.examples({{"gpuwhy report train.gpuwhy -o train.html", "a recording"},
                 {"gpuwhy report gpu.csv --price 3 -o gpu.html", "a log, with its cost"},
                 {"gpuwhy report --for 5m -o now.html", "watch this machine"},
                 {"gpuwhy report demo:checkpoint-stalls", "with no GPU"}},
                "The page opens offline. It shows user names and command lines, so read it before you send it.");
  add_output_options(line, options.output, sprint("The page to write (default {}); - for stdout", kUsualFile));
  add_length_option(line, options.source, "How long to watch (default 10s, or up to 2m while a hang is suspected)");
  add_source_options(line, options.source);
  add_stacks_option(line, options.source.live);
  add_nccl_option(line, options.source);
  add_progress_option(line, options.source.live);
  add_server_options(line, options.source);
  add_assumption_options(line, options.assumptions);
}

}  // namespace

Result<int> report_command(CommandLine& line) {
  Options options;
  declare(line, options);
  if (auto ended = line.parse()) return *ended;
  const std::string path = options.output.path.empty() ? kUsualFile : options.output.path;
  if (auto free = app::check_report_file(path, options.output.force, options.source.paths()); !free)
    return fail(free.error());
  os::stop_gracefully_on_signals();
  view::History history;
  const auto examined = app::examine(options.source, options.assumptions, &history);
  if (!examined) return fail(examined.error());

  const auto& [diagnosis, source] = *examined;
  const view::ReportedRun run{diagnosis, source, history};
  const auto written =
      app::write_report_file(path, options.output.force, view::report_page(run, GPUWHY_VERSION), {run});
  if (!written) {
    // A watch cannot be repeated, so its verdict is not thrown away.
    if (options.source.is_watched())
      os::print(view::explain_text(diagnosis, source, os::display_of(os::Stream::Err)), os::Stream::Err);
    return fail(written.error());
  }
  if (path != "-") os::tell(sprint("the report is in {}", path));
  if (!view::report_has_charts())
    os::tell("it has no charts, since this gpuwhy was built without uPlot. See docs/using/report.md.");
  return kDone;
}

}  // namespace gpuwhy::cli
