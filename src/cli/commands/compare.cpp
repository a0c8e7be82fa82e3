#include "app/consume.h"
#include "app/report_file.h"
#include "cli/commands.h"
#include "cli/shared_options.h"
#include "os/console.h"
#include "view/json/json.h"
#include "view/report/html.h"
#include "view/text/compare_markdown.h"
#include "view/text/compare_text.h"

namespace gpuwhy::cli {
namespace {

enum class Format : uint8_t { Text, Markdown, Json };

struct Options {
  sources::SourceOptions source;
  std::string other_source;
  diagnose::Assumptions assumptions;
  OutputOptions report;
  Format format{};
  std::optional<Severity> fail_on;
};

void declare(CommandLine& line, Options& options) {
  line.examples({{"gpuwhy compare before.gpuwhy after.gpuwhy", "did the change help?"},
                 {"gpuwhy compare a.gpuwhy b.gpuwhy --format markdown", "for a pull request"},
                 {"gpuwhy compare a.gpuwhy b.gpuwhy --fail-on warning", "as a check in CI"},
                 {"gpuwhy compare a.gpuwhy b.gpuwhy --report ab.html", "with charts of both"},
                 {"gpuwhy compare demo:input-starved demo:healthy", "try it with no GPU"}});
  line.operands("A B");
  line.common({"A", "B", "--format", "--json", "--report", "--fail-on"});
  line.text("A", "", options.source.source, "The run before: a recording, a log or demo:NAME");
  line.text("B", "", options.other_source, "The run after");
  add_format_options<Format>(line, {{"text", Format::Text}, {"markdown", Format::Markdown}, {"json", Format::Json}},
                             options.format);
  line.text("--report", "FILE", options.report.path, "Also write an HTML report with charts");
  line.flag("--force", options.report.force, "Overwrite the report if it already exists");
  add_fail_on_option(
      line, options.fail_on,
      "Exit with status 3 if B is worse at all (warning), or 25% slower or broken (critical). If the speeds cannot be "
      "compared, a new finding this severe counts");
  add_selection_and_log_options(line, options.source);
  add_assumption_options(line, options.assumptions, {.model = false});
}

std::string render(const diagnose::Comparison& comparison, const std::array<SourceInfo, 2>& sources,
                   const Options& options) {
  const std::string& currency = options.assumptions.prices.currency;
  if (options.format == Format::Json) return view::compare_json(comparison, sources);
  if (options.format == Format::Markdown) return view::compare_markdown(comparison, sources, currency, GPUWHY_VERSION);
  return view::compare_text(comparison, sources, currency, os::display_of(os::Stream::Out));
}

}  // namespace

Result<int> compare_command(CommandLine& line) {
  Options options;
  declare(line, options);
  if (auto ended = line.parse()) return *ended;
  if (options.source.source.empty() || options.other_source.empty())
    return fail_usage("compare needs two sources: gpuwhy compare BEFORE AFTER");
  const OutputOptions& report = options.report;
  if (report.path == "-") return fail_usage("--report - is not possible here: the comparison goes to stdout");
  if (auto free = app::check_report_file(report.path, report.force, {options.source.source, options.other_source});
      !free)
    return fail(free.error());
  std::array<view::History, 2> histories{view::History(view::History::kCells / 2),
                                         view::History(view::History::kCells / 2)};
  std::array<diagnose::Diagnosis, 2> diagnoses;
  std::array<SourceInfo, 2> sources;
  std::vector<std::string> notes;
  for (size_t i = 0; i < diagnoses.size(); ++i) {
    if (i == 1) options.source.source = options.other_source;
    auto source = sources::open_source(options.source);
    if (!source) return fail(source.error());
    sources[i] = (*source)->info();
    diagnose::Engine engine(sources[i].time_base, options.assumptions);
    if (!report.path.empty()) engine.watch([&](const Window& window) { histories[i].add(window); });
    const auto done = app::consume(**source, {"Reading"}, [&](Sample& sample) {
      if (!report.path.empty()) histories[i].add(sample);
      engine.add(sample);
      return Result<>();
    });
    if (!done) return fail(done.error());
    diagnoses[i] = app::conclude(engine, **source);
    histories[i].finish();
    for (const std::string& note : (*source)->notes()) notes.push_back((i == 0 ? "A: " : "B: ") + note);
  }
  diagnose::Comparison comparison = diagnose::compare(diagnoses[0], diagnoses[1]);
  comparison.notes.insert(comparison.notes.end(), notes.begin(), notes.end());
  const auto printed = os::print(render(comparison, sources, options));
  if (!printed) return fail(printed.error());
  if (!report.path.empty()) {
    const view::ReportedRun before{diagnoses[0], sources[0], histories[0]};
    const view::ReportedRun after{diagnoses[1], sources[1], histories[1]};
    const std::string page =
        view::comparison_page(comparison, options.assumptions.prices.currency, before, after, GPUWHY_VERSION);
    if (auto written = app::write_report_file(report.path, report.force, page, {before, after}); !written)
      return fail(written.error());
  }
  return options.fail_on && comparison.severity >= options.fail_on ? kFindingMet : kDone;
}

}  // namespace gpuwhy::cli
