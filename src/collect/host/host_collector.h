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
  os::Clock clock_;
  ProcFs proc_;
  MachineReader machine_;
  ClientResolver resolver_;
  ProcessTree tree_;
  std::map<EntityPtr, EntityPtr> linked_;  // each client as the driver gave it, and with its process
};

}  // namespace gpuwhy::collect
