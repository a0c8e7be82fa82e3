#include <algorithm>
#include <array>

#include "cli/commands.h"
#include "cli/smi_flags.h"
#include "cli/smi_run.h"
#include "cli/smi_status.h"
#include "os/console.h"
#include "view/smi/query_csv.h"
#include "view/smi/report.h"
#include "view/smi/table.h"
#include "view/smi/values.h"

namespace gpuwhy::cli {
namespace {

struct Options {
  SmiRun run;
  view::smi::Sections sections;
  bool report = false;
  bool xml = false;
  bool list = false;
  bool version = false;
};

void declare(CommandLine& line, Options& options) {
  line.examples({{"gpuwhy smi", "the table"},
                 {"gpuwhy smi -q -d MEMORY,POWER -i 0", "two sections of the report on GPU 0"},
                 {"gpuwhy smi -q -x", "the report as XML"},
                 {"ln -s \"$(command -v gpuwhy)\" ~/.local/bin/nvidia-smi", "answer to the name nvidia-smi"}},
                "It also takes nvidia-smi's dmon, pmon, topo and nvlink, and flags such as --query-gpu (see 'gpuwhy "
                "help query').");
  line.common({"--query", "--display", "--xml-format", "--list-gpus", "--id", "--loop"});
  line.flag("-q,-a,--query", options.report, "The full report");
  const auto choose = [&options](const std::string& name) {
    return view::smi::parse_section(name).map([&](view::smi::Section section) { options.sections.insert(section); });
  };
  line.list("-d,--display", choose, "With -q, only these sections, such as MEMORY,UTILIZATION,POWER,PIDS");
  line.flag("-x,--xml-format", options.xml, "With -q, print XML");
  line.flag("-L,--list-gpus", options.list, "A line for each GPU, with its name and UUID");
  line.flag("--version", options.version, "The versions of the driver and of CUDA");
  add_loop_options(line, options.run);
  add_smi_options(line, options.run);
}

// The message that stands for a GPU with no name has been printed.
std::string list_of_named_gpus(view::smi::Frame frame) {
  std::erase_if(frame.gpus, view::smi::is_unreachable);
  return view::smi::gpu_list(frame);
}

Result<int> write_chosen_form(Options options) {
  using namespace view::smi;
  SmiRun& run = options.run;
  const auto read_only = [&](Needs needs) {
    run.source.live.focus = {.each_tick = std::move(needs.metrics),
                             .everything_else = false,
                             .details = !needs.groups.empty(),
                             .groups = std::move(needs.groups)};
  };
  run.is_prompt = true;
  run.is_document = options.xml;
  if (options.list || options.version || run.is_one_look()) run.frames = 1;
  if (options.list || options.version) {
    read_only(options.list ? Needs{} : Needs{.groups = {DetailGroup::Cuda}});
    if (options.version && run.source.selection.gpus.empty()) run.source.live.focus.indexes.emplace();
    return write_frames(std::move(run), options.list ? Render(list_of_named_gpus) : Render(version_text));
  }
  read_only(options.report ? needs_of_report(options.sections) : needs_of_table());
  return write_frames(std::move(run), [&](const view::smi::Frame& frame) {
    return options.xml ? report_xml(frame) : options.report ? report_text(frame, options.sections) : table_text(frame);
  });
}

Result<int> answer_flags(CommandLine& line) {
  Options options;
  declare(line, options);
  auto arguments = from_smi_arguments(line.arguments());
  if (!arguments) return fail(arguments.error());
  line.arguments() = std::move(*arguments);
  if (auto ended = line.parse()) return *ended;
  if (!options.report && (options.xml || !options.sections.empty())) return fail_usage("-d and -x go only with -q");
  if (options.xml && !options.sections.empty()) return fail_usage("-d does not go with -x");
  if (std::ranges::count(std::array{options.report, options.list, options.version}, true) > 1)
    return fail_usage("give only one of -q, -L and --version");
  return write_chosen_form(std::move(options));
}

bool is_csv_query(std::string_view argument) {
  return argument.starts_with("--query-") || argument.starts_with("--help-query-");
}

Result<int> not_offered(const Error& why) {
  os::tell(why.message);
  return kSmiNotAvailable;
}

Result<int> dispatch(CommandLine& line) {
  const std::vector<std::string>& arguments = line.arguments();
  const std::string first = arguments.empty() ? "" : arguments.front();
  if (is_one_of(first, {"dmon", "pmon", "topo", "nvlink"})) {
    if (const auto offered = check_offered_by(first, arguments); !offered) return not_offered(offered.error());
    return run_standing_in(first, {arguments.begin() + 1, arguments.end()});
  }
  if (is_one_of(first, {"boost-slider", "c2c", "clocks", "compute-policy", "conf-compute", "daemon", "drain",
                        "encodersessions", "fbcsessions", "gpm", "mig", "pci", "power-hint", "power-profiles",
                        "power-smoothing", "prm", "replay", "stats", "vgpu"}))
    return not_offered({sprint("'{}' is not offered; use NVIDIA's nvidia-smi for that.", first)});
  if (const auto offered = check_offered(arguments); !offered) return not_offered(offered.error());
  return std::ranges::any_of(arguments, is_csv_query) ? run_standing_in("query", arguments) : answer_flags(line);
}

}  // namespace

Result<int> smi_command(CommandLine& line) {
  line.stand_in();
  const Result<int> status = dispatch(line);
  return status ? *status : end_as_smi(with_gpu_flag_as_typed(status.error(), line.arguments()));
}

}  // namespace gpuwhy::cli
