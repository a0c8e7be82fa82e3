#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/window.h"

// Who is on a GPU, who was given it, and what cannot be told of either.
namespace gpuwhy::diagnose {

// "python train.py (pid 18211) of alice in slurm 4711.0"
std::string process_and_owner(const Entity& process, size_t width = 40);

// "pod ml/a and pod ml/b"
std::string owners_label(const std::vector<EntityPtr>& allocations);

bool is_same_pod(const Owner& one, const Owner& other);

// What a status and a window both know of a GPU's users.
struct Occupancy {
  const Entity& gpu;
  const std::vector<GpuProcess>& processes;
  const std::vector<EntityPtr>& allocations;
  std::optional<double> process_count;  // by the driver; a log has none
  std::optional<double> used_bytes;
  bool reserved_is_apart = false;

  // The driver lists more processes than are here, as when only some were chosen.
  bool is_partial() const { return process_count > static_cast<double>(processes.size()); }

  // In use beyond what the processes are known to hold, if that is more than the driver's own overhead explains.
  std::optional<double> excess_bytes() const;

  // The same, only where it must belong to processes that the driver does not list here.
  std::optional<double> unlisted_bytes() const;

  // With that of the listed processes that cannot be seen.
  std::optional<double> hidden_bytes() const;

  // Those whose owner surely has no process on the GPU. One process of unknown origin could be anyone's.
  std::vector<EntityPtr> idle_allocations() const;
};

Occupancy occupancy_of(const GpuWindow& window);

}  // namespace gpuwhy::diagnose
