#include "collect/nvidia/jetson.h"

#include "base/text.h"
#include "model/stats.h"
#include "os/file.h"

namespace gpuwhy::collect::nvml {
namespace {

// The device is named for its address and, in older releases, its chip: "17000000.ga10b".
std::optional<double> load_in(const std::string& sysroot) {
  constexpr double kFull = 1000;
  const std::string folder = sysroot + "/sys/class/devfreq";
  for (const std::string& name : os::list_folder(folder)) {
    if (!is_one_of(std::string_view(name).substr(name.find('.') + 1), {"gpu", "ga10b", "gv11b", "gp10b"})) continue;
    const auto load = parse_number(os::read_line(sprint("{}/{}/device/load", folder, name)));
    if (at_least(load, 0) && *load <= kFull) return *load / kFull;
  }
  return std::nullopt;
}

}  // namespace

void correct_for_jetson(Observation& gpu, std::vector<Observation>& clients, const std::string& sysroot, Time now) {
  std::erase_if(clients, [&](const Observation& client) {
    return !os::path_exists(sprint("{}/proc/{}", sysroot, client.entity->pid.value_or(0)));
  });
  std::erase_if(gpu.readings, [](const Reading& reading) {
    return reading.metric == Metric::Utilization || reading.metric == Metric::ProcessCount;
  });
  for (Reading& reading : gpu.readings) {
    if (reading.present() && reading.value == 0) reading = {reading.metric, Absence::Unsupported, reading.time};
  }
  gpu.add(Metric::Utilization, load_in(sysroot), now);
  gpu.add(Metric::ProcessCount, clients.empty() ? std::nullopt : std::optional(static_cast<double>(clients.size())),
          now);
}

}  // namespace gpuwhy::collect::nvml
