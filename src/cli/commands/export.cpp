#include "app/consume.h"
#include "app/export_stacks.h"
#include "cli/commands.h"
#include "cli/shared_options.h"
#include "model/others_commands.h"
#include "model/summary.h"
#include "os/console.h"
#include "os/guarded_output.h"
#include "os/signals.h"
#include "os/user.h"
#include "view/export_table.h"

namespace gpuwhy::cli {
namespace {

enum class OutputFormat : uint8_t { Csv, JsonLines, Folded };

struct Options {
  sources::SourceOptions source;
  OutputOptions output;
  std::optional<OutputFormat> format;
  std::optional<view::ExportRows> rows;
  std::optional<view::FoldedTime> time;
};

Result<> settle_format(Options& options) {
  if (options.output.path.empty()) options.output.path.push_back('-');
  const std::string& path = options.output.path;
  if (!options.format && path.ends_with(".jsonl")) options.format = OutputFormat::JsonLines;
  if (!options.format && path.ends_with(".folded")) options.format = OutputFormat::Folded;
  const bool is_folded = options.format == OutputFormat::Folded;
  if (is_folded && options.rows)
    return fail_usage("--rows is for csv and jsonl; folded output has a line for each stack");
  if (!is_folded && options.time) return fail_usage("--time is only for --format folded");
  return {};
}

void declare(CommandLine& line, Options& options) {
  line.examples({{"gpuwhy export run.gpuwhy > run.csv", "a row per GPU and reading"},
                 {"gpuwhy export run.gpuwhy --rows processes", "the job's processes"},
                 {"gpuwhy export --format jsonl --for 1m", "this machine, live"},
                 {"gpuwhy export run.gpuwhy -o idle.folded", "stacks for a flame graph"}});
  line.choice<OutputFormat>(
      "--format", {{"csv", OutputFormat::Csv}, {"jsonl", OutputFormat::JsonLines}, {"folded", OutputFormat::Folded}},
      options.format, "The output format (default csv, unless FILE ends in .jsonl or .folded)");
  line.choice<view::ExportRows>("--rows",
                                {{"gpus", view::ExportRows::Gpus},
                                 {"processes", view::ExportRows::Processes},
                                 {"host", view::ExportRows::Host},
                                 {"job", view::ExportRows::Job},
                                 {"sensors", view::ExportRows::Sensors},
                                 {"servers", view::ExportRows::Servers}},
                                options.rows, "What each row describes (default gpus)");
  line.choice<view::FoldedTime>("--time", {{"idle", view::FoldedTime::GpuIdle}, {"all", view::FoldedTime::All}},
                                options.time,
                                "Which time folded stacks count: only while the GPU is idle (default), or all");
  line.common({"SOURCE", "--format", "--rows", "--output", "--for"});
  add_output_options(line, options.output, "Write to FILE instead of stdout");
  add_length_option(line, options.source, "Stop after this long");
  add_source_options(line, options.source);
  line.after_parsing([&options] { return settle_format(options); });
}

bool is_a_server(const Observation& observation) { return observation.entity->kind == EntityKind::Server; }

Result<int> export_rows(const Options& options) {
  const std::string& path = options.output.path;
  auto source = sources::open_source(options.source);
  if (!source) return fail(source.error());
  const bool may_be_private = options.rows == view::ExportRows::Processes && (*source)->info().kind != SourceKind::Demo;
  const auto file = os::create_guarded_output(path, options.output.force, may_be_private);
  if (!file) return fail(file.error());

  const view::ExportFormat format =
      options.format == OutputFormat::JsonLines ? view::ExportFormat::JsonLines : view::ExportFormat::Csv;
  view::ExportTable table(format, options.rows.value_or(view::ExportRows::Gpus), (*source)->info());
  std::string pending;
  bool wrote_rows = false;
  bool read_summaries = false;
  bool has_servers = false;
  const auto flush = [&]() -> Result<> {
    wrote_rows = wrote_rows || !pending.empty();
    const auto written = (*file)->write(std::exchange(pending, {}));
    return written ? written : fail("cannot write {}: {}", path == "-" ? "the output" : path, written.error().message);
  };
  const std::string user = os::own_user_name();
  const auto guard = [&](const Sample& sample) -> Result<> {
    const auto is_anothers = [&](const Observation& one) { return is_anothers_command(*one.entity, user); };
    if (!may_be_private || std::ranges::none_of(sample.observations, is_anothers)) return {};
    const auto kept = (*file)->keep_private();
    return kept ? kept : fail("cannot write {}: {}", path, kept.error().message);
  };
  const bool rows_on_screen = path == "-" && os::is_terminal(os::Stream::Out);
  const auto done =
      app::consume(**source, {rows_on_screen ? "" : "Exporting", options.source.live.length}, [&](Sample& sample) {
        constexpr size_t kChunk = size_t{1} << 16;
        if (auto guarded = guard(sample); !guarded) return guarded;
        table.add(sample, pending);
        read_summaries = read_summaries || is_summary(sample);
        has_servers = has_servers || std::ranges::any_of(sample.observations, is_a_server);
        const bool is_arriving = !(*source)->fraction_read();
        return is_arriving || pending.size() >= kChunk ? flush() : Result<>();
      });
  // After a refusal, the file may still be as it was.
  const auto flushed = done || !pending.empty() ? flush() : Result<>();
  if (!done || !flushed) return fail(done ? flushed.error() : done.error());
  for (const std::string& note : (*source)->notes()) os::tell(note);
  if (read_summaries) os::tell("Some rows are the means of history's one-minute summaries, as span_seconds shows.");
  if (!wrote_rows)
    os::tell(sprint("{} has no such rows.{}", (*source)->info().name, has_servers ? " Try --rows servers." : ""));
  return kDone;
}

}  // namespace

Result<int> export_command(CommandLine& line) {
  Options options;
  declare(line, options);
  if (auto ended = line.parse()) return *ended;
  const auto& [path, force] = options.output;
  if (auto free = sources::check_output_of(options.source, path, force); !free) return fail(free.error());
  os::stop_gracefully_on_signals();
  if (options.format != OutputFormat::Folded) return export_rows(options);
  return done_unless_failed(
      app::export_stacks(options.source, options.time.value_or(view::FoldedTime::GpuIdle), path, force));
}

}  // namespace gpuwhy::cli
