// What the package in python/ runs. It is no command for users, and its output may change with that package.

#include "app/examine.h"
#include "app/watch_parent.h"
#include "cli/commands.h"
#include "cli/shared_options.h"
#include "cli/values.h"
#include "os/console.h"
#include "os/parent_process.h"
#include "os/signals.h"
#include "view/json/json.h"
#include "view/report/html.h"
#include "view/text/explain_text.h"

namespace gpuwhy::cli {

// Prints the JSON, the text and the report, with a NUL between them. They come from one reading of the source, since
// a live one cannot be read twice.
Result<int> python_api_command(CommandLine& line) {
  sources::SourceOptions source;
  diagnose::Assumptions assumptions;
  OutputOptions output;
  int parent = 0;
  std::string exception_file;
  line.parsed("--parent", "PID", parse_pid, parent, "Watch the parent, until SIGTERM");
  line.text("--parents-exception", "FILE", exception_file, "Empty, unless the watched code has raised");
  add_output_options(line, output, "Keep the recording of the parent");
  add_length_option(line, source, "How long to watch");
  add_source_options(line, source);
  add_stacks_option(line, source.live);
  add_nccl_option(line, source);
  add_progress_option(line, source.live);
  add_server_options(line, source);
  add_assumption_options(line, assumptions);
  if (auto ended = line.parse()) return *ended;
  if (parent == 0 && !output.path.empty()) return fail_usage("only watch() keeps a recording");
  if (output.path == "-") return fail_usage("the recording needs a file's name");

  os::reset_inherited_signals();
  os::stop_gracefully_on_signals();
  os::survive_write_failures();
  view::History history;
  const auto examined =
      parent != 0 ? app::watch_parent({parent, output.path, output.force, exception_file}, source, assumptions, history)
                  : app::examine(source, assumptions, &history);
  if (!examined) return fail(examined.error());
  const auto& [diagnosis, info] = *examined;
  return done_unless_failed(os::print(sprint("{1}{0}{2}{0}{3}", '\0', view::explain_json(diagnosis, info),
                                             view::explain_text(diagnosis, info, os::display_of(os::Stream::Out)),
                                             view::report_page({diagnosis, info, history}, GPUWHY_VERSION))));
}

}  // namespace gpuwhy::cli
