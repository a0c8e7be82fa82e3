#pragma once

#include <string>
#include <vector>

#include "model/sample.h"

// Machines on which the driver's readings do not mean what they usually do.
namespace gpuwhy::collect::nvml {

enum class Platform : uint8_t {
  Usual,
  UnifiedMemory,   // GB10 and Thor: the GPU works in the host's memory, and has no real PCIe link
  Jetson,          // the same, and with a driver that makes readings up
  CoherentMemory,  // GH200 and its successors: the kernel manages the GPU's memory, and may cache files in it
  Wsl,
};

inline bool has_unified_memory(Platform platform) {
  return platform == Platform::UnifiedMemory || platform == Platform::Jetson;
}

Platform platform_of(const Entity& gpu, const std::string& sysroot);

// The GPU's detail `memory`, and what its user should know. Empty if there is nothing to say.
std::string_view memory_kind(Platform platform);
std::string platform_note(Platform platform, const Entity& gpu);

// Replaces the readings that would mislead. `clients` are the GPU's.
void correct_for(Platform platform, Observation& gpu, std::vector<Observation>& clients, const std::string& sysroot,
                 Time now);

}  // namespace gpuwhy::collect::nvml
