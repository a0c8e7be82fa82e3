#include "app/measure_usage.h"
#include "cli/commands.h"
#include "cli/shared_options.h"
#include "os/console.h"
#include "os/signals.h"
#include "view/usage_output.h"

namespace gpuwhy::cli {
namespace {

enum class Format : uint8_t { Table, Csv, Json };

struct Options {
  sources::SourceOptions source;
  diagnose::Assumptions assumptions;
  std::vector<diagnose::UsageAxis> axes;
  Format format{};
};

Result<> add_axis(const std::string& word, std::vector<diagnose::UsageAxis>& axes) {
  std::vector<std::string> known;
  for (size_t i = 0; i < static_cast<size_t>(diagnose::UsageAxis::Count); ++i) {
    const auto axis = static_cast<diagnose::UsageAxis>(i);
    if (known.emplace_back(name_of(axis)) != word) continue;
    if (std::ranges::find(axes, axis) == axes.end()) axes.push_back(axis);
    return {};
  }
  return fail("'{}' is not one of: {}", word, join(known, ", "));
}

void declare(CommandLine& line, Options& options) {
  line.examples({{"gpuwhy usage --since 7d", "the last week, by user"},
                 {"gpuwhy usage --by user,cause --price 3", "who lost GPU time, why, and what it cost"},
                 {"gpuwhy usage --since 2026-03-01 --until 2026-04-01 --by job --format csv", "for a spreadsheet"},
                 {"gpuwhy usage demo:shared-node --by job", "try it with no GPU"}},
                "With no SOURCE, it reads the history that 'gpuwhy serve' keeps on this machine, both the system "
                "service's and your own.");
  line.list(
      "--by", [&](const std::string& word) { return add_axis(word, options.axes); },
      "Group by any of user, job, pod, namespace, gpu and cause (default user)");
  line.common({"SOURCE", "--by", "--format", "--since", "--price"});
  add_format_options<Format>(line, {{"table", Format::Table}, {"csv", Format::Csv}, {"json", Format::Json}},
                             options.format);
  add_length_option(line, options.source,
                    "Count only this much time; with no SOURCE or --since, watch this machine for that long");
  add_source_options(line, options.source);
  add_assumption_options(line, options.assumptions, {.model = false});
}

}  // namespace

Result<int> usage_command(CommandLine& line) {
  Options options;
  declare(line, options);
  if (auto ended = line.parse()) return *ended;
  if (options.axes.empty()) options.axes.push_back(diagnose::UsageAxis::User);
  os::stop_gracefully_on_signals();
  const auto measured = app::measure_usage(options.source, options.axes, options.assumptions.prices);
  if (!measured) return fail(measured.error());
  const auto& [usage, source] = *measured;
  if (options.format == Format::Json) return done_unless_failed(os::print(view::usage_json(usage, source)));
  if (options.format == Format::Table)
    return done_unless_failed(os::print(view::usage_text(usage, source, os::display_of(os::Stream::Out))));
  for (const std::string& note : usage.notes) os::tell(note);
  return done_unless_failed(os::print(view::usage_csv(usage, source)));
}

}  // namespace gpuwhy::cli
