#include "collect/nvidia/platform.h"

#include "base/text.h"
#include "base/units.h"
#include "collect/host/proc_text.h"
#include "collect/nvidia/jetson.h"
#include "model/stats.h"
#include "os/file.h"

namespace gpuwhy::collect::nvml {
namespace {

void replace(Observation& gpu, Metric metric, std::optional<double> value, Time now) {
  std::erase_if(gpu.readings, [&](const Reading& reading) { return reading.metric == metric; });
  gpu.add(metric, value, now);
}

// Some drivers give no memory figures there, and others the host's, by which an idle GPU would seem to hold the page
// cache. What its processes hold is the GPU's use, and what the host has available is what it can still have.
void use_the_hosts_memory(Observation& gpu, const std::vector<Observation>& clients, const std::string& sysroot,
                          Time now) {
  std::optional<double> used = gpu.value(Metric::ProcessCount) ? std::optional(0.0) : std::nullopt;
  for (const Observation& client : clients) {
    const auto bytes = client.value(Metric::ClientMemory);
    used = used && bytes ? std::optional(*used + *bytes) : std::nullopt;
  }
  const std::string meminfo = os::read_file(sysroot + "/proc/meminfo").value_or("");
  replace(gpu, Metric::MemoryUsed, used, now);
  replace(gpu, Metric::MemoryTotal, ratio(number_after(meminfo, "MemTotal:"), 1 / kKiB), now);
  replace(gpu, Metric::MemoryFree, ratio(number_after(meminfo, "MemAvailable:"), 1 / kKiB), now);
  for (const Metric metric : {Metric::MemoryReserved, Metric::PcieGeneration, Metric::PcieGenerationMax,
                              Metric::PcieWidth, Metric::PcieWidthMax})
    replace(gpu, metric, std::nullopt, now);
}

}  // namespace

Platform platform_of(const Entity& gpu, const std::string& sysroot) {
  if (os::path_exists(sysroot + "/dev/dxg")) return Platform::Wsl;
  for (const std::string_view word : split_words(gpu.name)) {
    if (is_one_of(word, {"Orin", "Tegra"})) return Platform::Jetson;
    if (is_one_of(word, {"GB10", "Thor"})) return Platform::UnifiedMemory;
    if (is_one_of(word, {"GH200", "GB200", "GB300"})) return Platform::CoherentMemory;
  }
  return Platform::Usual;
}

std::string_view memory_kind(Platform platform) {
  return has_unified_memory(platform) ? "unified" : platform == Platform::CoherentMemory ? "coherent" : "";
}

std::string platform_note(Platform platform, const Entity& gpu) {
  if (has_unified_memory(platform))
    return sprint("{} has unified memory, shared with the host. Its memory use is the total that its processes hold.",
                  gpu_label(gpu));
  if (platform == Platform::Wsl)
    return "Under WSL, a GPU's load and memory include those of Windows programs, and its list of processes is not "
           "reliable.";
  return "";
}

void correct_for(Platform platform, Observation& gpu, std::vector<Observation>& clients, const std::string& sysroot,
                 Time now) {
  if (platform == Platform::Jetson) correct_for_jetson(gpu, clients, sysroot, now);
  if (has_unified_memory(platform)) use_the_hosts_memory(gpu, clients, sysroot, now);
  // There, an empty list does not mean that nothing runs.
  if (platform == Platform::Wsl && gpu.value(Metric::ProcessCount) == 0.0)
    replace(gpu, Metric::ProcessCount, std::nullopt, now);
}

}  // namespace gpuwhy::collect::nvml
