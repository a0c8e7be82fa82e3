#pragma once

#include <string>

#include "collect/host/client_resolver.h"
#include "collect/host/machine_reader.h"
#include "collect/host/process_tree.h"

namespace gpuwhy::collect {

// The host's side of a sample: the machine, and the processes behind the sample's GPU clients.
class HostCollector {
 public:
  HostCollector(const os::Clock& clock, const std::string& host, const std::string& sysroot)
      : clock_(clock), proc_(clock, sysroot), machine_(proc_, host), resolver_(proc_), tree_(proc_, host) {}
  HostCollector(const HostCollector&) = delete;
  HostCollector& operator=(const HostCollector&) = delete;

  void read(Sample& sample);

 private:
  // A client whose process is known.
  struct Link {
    size_t position = 0;  // among the sample's observations
    int pid = 0;
    EntityPtr client;        // as the driver gave it
    EntityPtr with_process;  // the same, naming its process
  };

  void find_processes(Sample& sample);

  os::Clock clock_;
  ProcFs proc_;
  MachineReader machine_;
  ClientResolver resolver_;
  ProcessTree tree_;
  std::vector<Link> links_;
  std::map<int, std::string> gpu_pids_;  // with the vendor of the GPUs that each computes on
};

}  // namespace gpuwhy::collect
