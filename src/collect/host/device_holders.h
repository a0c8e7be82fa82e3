#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "collect/host/proc_fs.h"
#include "model/entity.h"

// Who has a GPU's device node open. In a container some drivers give the host's PIDs, and this is then the only way
// to find the job.
namespace gpuwhy::collect {

// Under WSL it stands for all the GPUs.
inline constexpr const char* kWslNode = "/dev/dxg";

inline bool uses_nvidia_nodes(const Entity& gpu) { return gpu.vendor != "amd" && gpu.vendor != "intel"; }

// "/dev/nvidia3" or "/dev/dri/renderD128"; empty if it is not known.
std::string device_node_of(const Entity& gpu);

// Whether it has a node open through which it could use this GPU, or any. Nothing if its open files may not be read.
std::optional<bool> holds_gpu(const ProcFs& proc, int pid, const Entity& gpu);
std::optional<bool> holds_a_gpu(const ProcFs& proc, int pid);

// PIDs by node, without monitors, and without forks that only inherited the descriptor. A render node counts only
// for a process that also has /dev/kfd open: no other DRM client is known by a PID of the host's. Reads all of /proc.
using DeviceHolders = std::map<std::string, std::set<int>>;
DeviceHolders find_device_holders(const ProcFs& proc);

}  // namespace gpuwhy::collect
