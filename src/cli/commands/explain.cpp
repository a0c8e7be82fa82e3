#include "app/examine.h"
#include "cli/commands.h"
#include "cli/shared_options.h"
#include "os/console.h"
#include "os/signals.h"
#include "sources/demo/demo.h"
#include "view/json/json.h"
#include "view/text/explain_markdown.h"
#include "view/text/explain_text.h"
#include "view/text/sensors_text.h"

namespace gpuwhy::cli {
namespace {

enum class Format : uint8_t { Text, Markdown, Json };

struct Options {
  sources::SourceOptions source;
  diagnose::Assumptions assumptions;
  Format format{};
  std::optional<Severity> fail_on;
};

void declare(CommandLine& line, Options& options) {
  line.examples({{"gpuwhy explain", "watch this machine for 10 s"},
                 {"gpuwhy explain --pid 18211 --for 1m", "watch one job for a minute"},
                 {"gpuwhy explain gpu.csv", "read a log from nvidia-smi"},
                 {"gpuwhy explain slurm-4711.out", "find why a job failed, from its output"},
                 {"gpuwhy explain --format markdown", "write Markdown for a bug report"},
                 {"gpuwhy explain demo:input-starved", "try it with no GPU"},
                 {"gpuwhy explain run.gpuwhy --fail-on warning", "as a check in CI"},
                 {"gpuwhy explain http://prometheus:9090 --since 24h", "a whole cluster"},
                 {"gpuwhy explain slurm://4711", "a running Slurm job"},
                 {"gpuwhy explain wandb/latest-run", "a Weights & Biases run"},
                 {"gpuwhy explain ~/.cache/torch", "flight-recorder dumps"}});
  line.common({"SOURCE", "--for", "--format", "--json", "--gpu", "--pid", "--price"});
  std::vector<std::string> demos;
  demos.reserve(sources::demo_scenarios().size());
  for (const sources::DemoScenario& scenario : sources::demo_scenarios()) demos.emplace_back(scenario.name);
  line.topic("Simulated jobs, for demo:NAME", join(demos, ", "));
  add_length_option(line, options.source, "How long to watch (default 10s, or up to 2m while a hang is suspected)");
  add_format_options<Format>(line, {{"text", Format::Text}, {"markdown", Format::Markdown}, {"json", Format::Json}},
                             options.format);
  add_fail_on_option(line, options.fail_on, "Exit with status 3 if a finding is at least this severe");
  add_source_options(line, options.source);
  add_stacks_option(line, options.source.live);
  add_nccl_option(line, options.source);
  add_progress_option(line, options.source.live);
  add_server_options(line, options.source);
  add_assumption_options(line, options.assumptions);
}

std::string render(const app::Examined& examined, Format format) {
  if (format == Format::Json) return view::explain_json(examined.diagnosis, examined.source);
  if (format == Format::Markdown) return view::explain_markdown(examined.diagnosis, examined.source, GPUWHY_VERSION);
  const os::Display display = os::display_of(os::Stream::Out);
  const std::string sensors = view::sensors_summary(view::sensors_of(examined.diagnosis.run), display);
  return view::explain_text(examined.diagnosis, examined.source, display) + (sensors.empty() ? "" : "\n") + sensors;
}

}  // namespace

Result<int> explain_command(CommandLine& line) {
  Options options;
  declare(line, options);
  if (auto ended = line.parse()) return *ended;
  os::stop_gracefully_on_signals();
  const auto examined = app::examine(options.source, options.assumptions);
  if (!examined) return fail(examined.error());
  const diagnose::Diagnosis& diagnosis = examined->diagnosis;
  const auto printed = os::print(render(*examined, options.format));
  if (!printed) return fail(printed.error());
  const bool met =
      options.fail_on && !diagnosis.findings.empty() && diagnosis.findings.front().severity >= *options.fail_on;
  return met ? kFindingMet : kDone;
}

}  // namespace gpuwhy::cli
