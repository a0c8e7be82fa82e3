#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/time.h"
#include "model/jobs/job_key.h"

namespace gpuwhy::inline model {

// The numbers are stored in recordings.
enum class EntityKind : uint8_t {
  Host = 0,
  Gpu = 1,
  Client = 2,  // one process's use of one GPU
  Process = 3,
  Cgroup = 4,
  Job = 5,         // the job that was asked about, as it reports itself
  Instance = 6,    // a MIG instance: a part of the GPU `parent`, with that GPU's index and a GPU's metrics
  Allocation = 7,  // a scheduler has given `gpu` to `belongs_to`, whether or not anything runs there
  Sensor = 8,      // a fan, supply, thermometer or GPU as the BMC sees it; `gpu` is set if it is known to be one's
  Server = 9,      // a model server; see servers/server.h
};

// Whose a process is, besides its user. What does not apply, or cannot be read, is empty.
struct Owner {
  std::string container;  // its ID
  std::string runtime;    // "docker", "podman", "containerd" or "cri-o"
  std::string pod;
  std::string pod_namespace;
  std::string pod_uid;
  std::string slurm_job;
  std::string slurm_step;

  // "slurm 4711.0", "pod ml/train-0" or "docker 3f2a9c1b7d4e": the one that people know it by. May be empty.
  JobKey key() const;
  std::string label() const { return key().text(); }

  bool operator==(const Owner&) const = default;
};

// Something that readings belong to. A description never changes: when a fact does, a new one takes the same id.
// Entities refer to each other by id, and each kind leaves the other kinds' fields empty.
struct Entity {
  EntityKind kind = EntityKind::Host;
  std::string id;
  std::string host;
  std::string name;  // a GPU's product name, a process's short name, a cgroup's path

  // GPUs
  std::optional<int> index;
  std::optional<int> minor;  // the N of /dev/nvidiaN
  std::string uuid;
  std::string pci_address;
  std::string vendor;
  std::string driver_version;

  // MIG instances
  std::string parent;
  std::optional<int> instance;  // its number within the GPU, as in nvidia-smi -L

  // Clients, allocations and sensors
  std::string gpu;
  std::string process;  // empty if the driver's PID means nothing here
  bool graphics_only = false;

  // Clients and processes
  std::optional<int> pid;

  // Processes
  std::vector<int> ancestors;  // PIDs, the parent first
  std::optional<Time> started;
  std::string user;
  std::string command;
  std::string owner;  // the GPU process that it is, or descends from
  JobKey job;         // of an allocation too, where the scheduler's word is all there is
  std::optional<int> rank;
  std::optional<int> world_size;  // how many ranks its job has, on all machines
  std::string cgroup;
  std::string visible_gpus;  // its CUDA_VISIBLE_DEVICES
  std::vector<int> cpus;     // those it may run on

  // Processes and allocations
  Owner belongs_to;

  // Model servers. One that was found on this machine also has the `pid`, `user`, `job` and `belongs_to` of the process
  // that listens, and as `process` its first GPU process.
  std::vector<std::string> gpus;  // sorted; empty if they are not known
  std::vector<std::pair<std::string, std::string>> settings;

  // Any kind: facts that are only shown, such as a serial number. Pairs of a name and its text.
  std::vector<std::pair<std::string, std::string>> details;

  // Empty if it has none of that name.
  std::string_view detail(std::string_view key) const;

  bool operator==(const Entity&) const = default;
};

using EntityPtr = std::shared_ptr<const Entity>;

inline EntityPtr share(Entity entity) { return std::make_shared<const Entity>(std::move(entity)); }

// What a job runs on.
inline bool is_device(const Entity& entity) {
  return entity.kind == EntityKind::Gpu || entity.kind == EntityKind::Instance;
}

// PyTorch gives its DataLoader's workers this name since 2.4.
inline bool is_loader_name(std::string_view name) { return name.starts_with("pt_data_worker"); }
inline bool is_named_loader(const Entity& process) { return is_loader_name(process.name); }

inline EntityPtr job_entity() { return share({.kind = EntityKind::Job, .id = "job"}); }

// Whether one entry of CUDA_VISIBLE_DEVICES means it.
bool is_called(const Entity& gpu, std::string_view name);

// Whether CUDA_VISIBLE_DEVICES gives a process the GPU that it uses and another. If it does not name the one in use,
// CUDA numbers the GPUs differently from the driver, and the list says nothing.
bool was_given_both(const Entity& process, const Entity& used, const Entity& other);

// The UUID, else the PCI address, else host and index.
std::string gpu_id(const Entity& gpu);

// Enough of its id to tell a GPU that has no index from its neighbours.
std::string short_gpu_id(const Entity& gpu);

// "GPU 3"; "GPU 3/1" for a MIG instance; "GPU node1:3" where it has the detail `machine`, as among several.
std::string gpu_label(const Entity& gpu);

// "python train.py (pid 18211)", with the command cut to `width`.
std::string process_label(const Entity& process, size_t width = 40);

// Lower case with a four-digit domain, as in sysfs: NVML and nvidia-smi print eight digits.
std::string normal_pci_address(std::string_view address);

}  // namespace gpuwhy::inline model
