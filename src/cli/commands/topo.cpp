#include <array>

#include "app/snapshot.h"
#include "cli/commands.h"
#include "cli/shared_options.h"
#include "cli/smi_status.h"
#include "collect/topology/topology_reader.h"
#include "os/console.h"
#include "view/json/machine_json.h"
#include "view/smi/links.h"
#include "view/smi/values.h"
#include "view/text/topology_text.h"

namespace gpuwhy::cli {
namespace {

struct Options {
  sources::SourceOptions source;
  bool matrix = false;
  bool pcie_only = false;
  bool json = false;
  std::vector<std::string_view> peer_details;  // for -p2p
};

Result<std::vector<std::string_view>> parse_peer_access(const std::string& letters) {
  constexpr std::string_view kLetters = "rwnap";
  constexpr std::array kDetails{"p2p.read", "p2p.write", "p2p.nvlink", "p2p.atomics", "p2p.pcie"};
  if (letters.empty() || letters.find_first_not_of(kLetters) != std::string::npos)
    return fail("'{}' is not one or more of: r, w, n, a, p", letters);
  std::vector<std::string_view> details;
  for (const char letter : letters) details.emplace_back(kDetails.at(kLetters.find(letter)));
  return details;
}

void declare(CommandLine& line, Options& options) {
  line.examples({{"gpuwhy topo", "as a table"}, {"gpuwhy topo -m", "for a script that reads nvidia-smi's"}});
  line.flag("-m,--matrix", options.matrix, "Print the tab-separated matrix of nvidia-smi topo -m");
  line.flag("-p,--pcie-only", options.pcie_only, "Leave out NVLink, to show the PCIe routes");
  line.parsed("--p2p", "LETTERS", parse_peer_access, options.peer_details,
              "Print which pairs have peer access: r to read, w to write, n by NVLink, a for atomics, p by PCIe. "
              "Also -p2p");
  line.flag("--json", options.json, "Print JSON");
  line.list("-i,--id,--gpu", options.source.selection.gpus, "Only these GPUs: indexes, UUIDs or PCI addresses");
  line.text("--sysroot", "DIR", options.source.live.sysroot,
            "Read sys/ under DIR, such as the host's root mounted in a container");
}

EntityPtr without_nvlinks(Entity gpu) {
  std::erase_if(gpu.details, [](const auto& detail) { return detail.first == "nvlink_peers"; });
  return share(std::move(gpu));
}

// nvidia-smi's spellings.
void respell(std::vector<std::string>& arguments) {
  for (std::string& argument : arguments) {
    if (argument == "--matrix_pci") argument = "-mp";
    if (argument.starts_with("--p2pstatus")) argument = replaced(argument, "--p2pstatus", "--p2p");
    if (argument.starts_with("-p2p")) argument.insert(0, "-");
  }
}

void tell_of_doubts(const std::vector<diagnose::GpuStatus>& gpus, const Options& options) {
  for (const diagnose::GpuStatus& status : gpus) {
    const Entity& gpu = *status.gpu;
    if (status.health == Health::Lost || status.health == Health::Unresponsive) {
      os::tell(sprint("{} {}, so its links may not be as shown.", gpu_label(gpu),
                      view::smi::trouble_of({status.gpu, status.health})));
    } else if (!options.pcie_only && status.value(Metric::NvlinkLinksActive) > 0.0 &&
               gpu.detail("nvlink_peers").empty()) {
      os::tell(sprint("{} has NVLinks up, but the driver does not say where they lead.", gpu_label(gpu)));
    }
  }
}

std::string chosen_form(std::vector<EntityPtr> gpus, const Options& options) {
  if (!options.peer_details.empty()) return view::smi::peer_matrix(gpus, options.peer_details);
  if (options.pcie_only) {
    for (EntityPtr& gpu : gpus) gpu = without_nvlinks(*gpu);
  }
  const Topology topology = collect::read_topology(gpus, options.source.live.sysroot);
  if (options.json) return view::topology_json(topology);
  return options.matrix ? view::topology_matrix(topology)
                        : view::topology_text(topology, os::display_of(os::Stream::Out));
}

int status_as_smi(const std::vector<diagnose::GpuStatus>& gpus) {
  view::smi::Frame frame;
  for (const diagnose::GpuStatus& status : gpus) frame.gpus.push_back({status.gpu, status.health});
  return tell_of_broken_gpus(frame);
}

}  // namespace

Result<int> topo_command(CommandLine& line) {
  Options options;
  declare(line, options);
  respell(line.arguments());
  if (auto ended = line.parse()) return *ended;
  const bool peers = !options.peer_details.empty();
  if (peers && (options.matrix || options.json)) return fail_usage("-p2p does not go with -m or --json");
  if (peers) options.source.live.focus.groups = {DetailGroup::Peers};
  const auto snapshot = app::take_snapshot(options.source);
  if (!snapshot) return fail(snapshot.error());
  if (snapshot->gpus.empty()) return fail("no GPU could be read. To see why, run 'gpuwhy doctor'.");
  tell_of_doubts(snapshot->gpus, options);
  std::string text = chosen_form(app::entities_of(snapshot->gpus), options);
  if (line.stands_in() && (peers || options.matrix) && !options.json)
    text = view::smi::with_underlined_header(std::move(text));
  if (const auto printed = os::print(text); !printed) return fail(printed.error());
  return line.stands_in() ? status_as_smi(snapshot->gpus) : kDone;
}

}  // namespace gpuwhy::cli
