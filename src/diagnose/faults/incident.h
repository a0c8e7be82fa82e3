#pragma once

#include <string>
#include <vector>

#include "diagnose/faults/fault_log.h"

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

// What to do about it. `gpu` is null if the device is not known.
std::vector<std::string> advice_for(const Incident& incident, const Entity* gpu);
std::string advice_for(Remedy remedy, const Entity& gpu);

}  // namespace gpuwhy::diagnose
