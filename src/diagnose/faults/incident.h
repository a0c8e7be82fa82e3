#pragma once

#include <string>
#include <vector>

#include "diagnose/faults/fault_log.h"
#include "model/faults/fault_text.h"

namespace gpuwhy::diagnose {

// A fault, with the lesser ones that came only along with it. It points into its FaultLog.
struct Incident {
  const FaultGroup* main = nullptr;
  std::vector<const FaultGroup*> companions;

  Cause cause() const;
  Remedy remedy() const;  // the most that any of them needs
  std::vector<NamedProcess> processes() const;
};

// The worst first. A cleanup with no fault to follow is not one.
std::vector<Incident> incidents_in(const FaultLog& log);

// "the GPU fell off the bus (Xid 79)"
std::string fault_phrase(const FaultGroup& group, bool with_count = false);

// "GPU 3", or where that is all that is known, "GPU 0000:91:00.0 on node7".
std::string place_of(const Entity& gpu);

FaultCase case_of(const Incident& incident);

// The worst fault on that GPU that had begun by about `time`, and that no fresh start has ended; null if none.
const FaultGroup* fault_behind(const FaultLog& log, std::string_view gpu_id, Time time);

}  // namespace gpuwhy::diagnose
