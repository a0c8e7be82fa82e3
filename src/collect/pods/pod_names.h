#pragma once

#include <map>
#include <string>
#include <vector>

#include "collect/host/proc_fs.h"
#include "collect/pods/pod_resources.h"
#include "model/sample.h"

namespace gpuwhy::collect {

// Gives processes their pod's name, from a list that has no UIDs to join by. Where there is doubt, it gives none.
class PodNamer {
 public:
  PodNamer(const os::Clock& clock, const std::string& sysroot) : proc_(clock, sysroot) {}

  // `sample` already has its allocations. `pods` are all those of the machine, as they were at `listed_at`.
  void name(Sample& sample, const std::vector<Pod>& pods, Time listed_at);

 private:
  ProcFs proc_;
  std::map<std::string, std::string> host_names_;  // by GPU process
};

}  // namespace gpuwhy::collect
