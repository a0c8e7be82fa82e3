#include <algorithm>

#include "app/snapshot.h"
#include "cli/commands.h"
#include "cli/shared_options.h"
#include "collect/topology/topology_reader.h"
#include "os/console.h"
#include "view/json/machine_json.h"
#include "view/text/topology_text.h"

namespace gpuwhy::cli {
namespace {

struct Options {
  sources::SourceOptions source;
  bool matrix = false;
  bool pcie_only = false;
  bool json = false;
};

void declare(CommandLine& line, Options& options) {
  line.examples({{"gpuwhy topo", "as a table"}, {"gpuwhy topo -m", "for a script that reads nvidia-smi's"}});
  line.flag("-m,--matrix", options.matrix, "Print the tab-separated matrix of nvidia-smi topo -m");
  line.flag("-p,--pcie-only", options.pcie_only, "Leave out NVLink, to show the PCIe routes");
  line.flag("--json", options.json, "Print JSON");
  line.list("--gpu", options.source.selection.gpus, "Only these GPUs: indexes, UUIDs or PCI addresses");
  line.text("--sysroot", "DIR", options.source.live.sysroot, "Where sys/ is: a mounted host, or a captured tree");
}

EntityPtr without_nvlinks(Entity gpu) {
  std::erase_if(gpu.details, [](const auto& detail) { return detail.first == "nvlink_peers"; });
  return share(std::move(gpu));
}

}  // namespace

Result<int> topo_command(CommandLine& line) {
  Options options;
  declare(line, options);
  if (std::ranges::count(line.arguments(), "-p2p") > 0)
    return fail_usage("-p2p is not offered; 'gpuwhy topo' shows the route between each pair");
  if (auto ended = line.parse()) return *ended;
  const auto snapshot = app::take_snapshot(options.source);
  if (!snapshot) return fail(snapshot.error());
  if (snapshot->gpus.empty()) return fail("no GPU could be read");
  for (const diagnose::GpuStatus& status : snapshot->gpus) {
    const Entity& gpu = *status.gpu;
    if (status.health == Health::Lost || status.health == Health::Unresponsive) {
      os::tell(sprint("{} is {}, so its links may not be as shown.", gpu_label(gpu), name_of(status.health)));
    } else if (!options.pcie_only && status.value(Metric::NvlinkLinksActive) > 0.0 &&
               gpu.detail("nvlink_peers").empty()) {
      os::tell(sprint("{} has NVLinks up, but the driver does not say where they lead.", gpu_label(gpu)));
    }
  }
  std::vector<EntityPtr> gpus = app::entities_of(snapshot->gpus);
  if (options.pcie_only) {
    for (EntityPtr& gpu : gpus) gpu = without_nvlinks(*gpu);
  }
  const Topology topology = collect::read_topology(gpus, options.source.live.sysroot);
  return done_unless_failed(os::print(options.json ? view::topology_json(topology)
                                      : options.matrix
                                          ? view::topology_matrix(topology)
                                          : view::topology_text(topology, os::display_of(os::Stream::Out))));
}

}  // namespace gpuwhy::cli
