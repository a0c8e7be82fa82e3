#pragma once

#include <map>
#include <string>

#include "collect/host/cgroup_reader.h"
#include "collect/host/kept_file.h"
#include "collect/host/proc_fs.h"

namespace gpuwhy::collect {

// The GPU processes, their descendants and their cgroups. Their few files are read at every tick; the search for new
// children, which costs several times as much, runs only now and then.
class ProcessTree {
 public:
  ProcessTree(ProcFs& proc, std::string host) : proc_(proc), host_(std::move(host)) {}

  // `gpu_pids` has the vendor of the GPUs that each computes on.
  void read(const std::map<int, std::string>& gpu_pids, Sample& sample, const os::Clock& clock);

  // Empty if it is not, or no longer, there.
  std::string id_of(int pid) const;

 private:
  struct Process {
    EntityPtr entity;
    int64_t start_ticks = 0;
    KeptFile stat;
    KeptFile schedstat;
    KeptFile io;
    std::optional<ProcStat> latest;
    Time described_at;
    std::optional<os::FileSystemSpace> shared_memory;
    Time shared_memory_at;
  };

  // What a search starts from.
  struct Known {
    std::map<int, Process> processes;
    std::map<std::string, CgroupReader> cgroups;
    Time now;
  };

  void search(Time now);
  void adopt(int pid, const Entity* owner, Known& before);
  bool adopt_as_it_was(int pid, const Entity* owner, Known& before);
  void adopt_children(const Entity& parent, const Entity* owner, Known& before);
  Entity describe(int pid, const ProcStat& stat, const Entity* owner);
  bool read_process(Process& process, Sample& sample, Time now);

  ProcFs& proc_;
  std::string host_;
  std::map<int, std::string> gpu_pids_;
  std::vector<EntityPtr> rocm_gpus_;
  std::map<int, Process> processes_;
  std::map<std::string, CgroupReader> cgroups_;
  Time searched_at_;
  Time changed_at_;
};

}  // namespace gpuwhy::collect
