#include <array>
#include <map>

#include "cli/commands.h"
#include "cli/smi_flags.h"
#include "cli/smi_run.h"
#include "os/console.h"
#include "view/smi/query_csv.h"

namespace gpuwhy::cli {
namespace {

// A flag --query-NAME, and its --help-query-NAME.
struct QueryKind {
  std::string_view name;
  const char* purpose;
  Result<view::smi::Query> (*parse)(std::string_view list);
  std::string (*help)();
};

constexpr auto kQueryKinds = std::to_array<QueryKind>({
    {"gpu", "A row for each GPU, with these fields", view::smi::parse_gpu_query, view::smi::gpu_query_help},
    {"compute-apps", "A row for each compute process", view::smi::parse_process_query, view::smi::process_query_help},
    {"remapped-rows", "A row for each GPU, with its remapped memory rows", view::smi::parse_remapped_rows_query,
     view::smi::remapped_rows_query_help},
    {"retired-pages", "A row for each retired memory page", view::smi::parse_retired_pages_query,
     view::smi::retired_pages_query_help},
});

struct Options {
  SmiRun run;
  std::map<const QueryKind*, std::string> fields;
  std::array<bool, kQueryKinds.size()> helps{};
  view::smi::CsvFormat format;
  bool list = false;
};

void declare(CommandLine& line, Options& options) {
  line.examples(
      {{"gpuwhy --query-gpu=index,name,memory.used --format=csv", "each GPU's memory use"},
       {"gpuwhy --query-gpu=timestamp,index,state,sm_active,tensor_active -l 1 -f gpu.csv",
        "log each GPU's state every second"},
       {"gpuwhy --query-compute-apps=pid,used_memory --format=csv,noheader,nounits", "each process's memory use"},
       {"gpuwhy query run.gpuwhy --query-gpu=timestamp,index,power.draw", "read a recording"}},
      "The word 'query' may be left out before any of nvidia-smi's flags.");
  line.common({"--query-gpu", "--query-compute-apps", "--list-gpus", "--format", "--loop", "--id", "--help-query-gpu"});
  for (const QueryKind& kind : kQueryKinds) {
    const auto store = [&options, &kind](const std::string& text) {
      options.fields[&kind] = text;
      return Result<>();
    };
    line.option(sprint("--query-{}", kind.name), "LIST", store, kind.purpose);
  }
  line.flag("-L,--list-gpus", options.list, "A line for each GPU, with its name and UUID");
  line.parsed("--format", "LIST", view::smi::parse_format, options.format, "csv, and optionally noheader and nounits");
  add_loop_options(line, options.run);
  for (size_t i = 0; i < kQueryKinds.size(); ++i) {
    const std::string_view name = kQueryKinds[i].name;
    line.flag(sprint("--help-query-{}", name), options.helps[i], sprint("List the fields of --query-{}", name));
  }
  add_smi_options(line, options.run);
}

// Nothing else is read, which keeps a query cheap enough for a shell loop.
void focus_on(const view::smi::Query& query, SmiRun& run) {
  collect::Focus& focus = run.source.live.focus;
  if (query.per_process) focus.each_tick.push_back(Metric::ProcessCount);
  if (query.per_page) focus.groups.push_back(DetailGroup::RetiredPages);
  for (const view::smi::Column& column : query.columns) {
    if (column.field == nullptr) continue;
    const SmiField& field = *column.field;
    if (!field.metrics.empty()) focus.each_tick.push_back(field.metrics.front());
    if (field.kind == SmiField::Kind::Detail && !field.meaning.empty()) focus.details = true;
    if (field.group && !focus.names(*field.group)) focus.groups.push_back(*field.group);
    if (field.kind == SmiField::Kind::State) run.with_states = focus.everything_else = true;
  }
}

}  // namespace

Result<int> query_command(CommandLine& line) {
  Options options;
  declare(line, options);
  auto arguments = from_smi_arguments(line.arguments());
  if (!arguments) return fail(arguments.error());
  line.arguments() = std::move(*arguments);
  if (auto ended = line.parse()) return *ended;
  for (size_t i = 0; i < kQueryKinds.size(); ++i) {
    if (options.helps[i]) return done_unless_failed(os::print(kQueryKinds[i].help()));
  }
  const size_t asked = options.fields.size() + (options.list ? 1 : 0);
  if (asked != 1) {
    return fail_usage(
        "give one of --query-gpu, --query-compute-apps, --query-remapped-rows, --query-retired-pages and -L.{}",
        asked == 0 ? " For nvidia-smi's table, use 'gpuwhy smi'." : "");
  }

  SmiRun& run = options.run;
  run.source.live.focus = {.everything_else = false, .details = false};
  if (options.list || run.is_one_look()) run.frames = 1;
  if (options.list) return write_frames(std::move(run), view::smi::gpu_list);
  const auto& [kind, fields] = *options.fields.begin();
  const auto query = kind->parse(fields);
  if (!query) return fail(query.error());
  focus_on(*query, run);
  if (options.format.header) run.header = view::smi::csv_header(*query);
  return write_frames(std::move(run), [&](const view::smi::Frame& frame) {
    return view::smi::csv_rows(*query, frame, options.format);
  });
}

}  // namespace gpuwhy::cli
