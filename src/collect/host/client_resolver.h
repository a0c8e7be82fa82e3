#pragma once

#include <map>
#include <set>
#include <string>

#include "collect/host/device_holders.h"
#include "model/sample.h"

namespace gpuwhy::collect {

// Finds the processes behind the PIDs that the driver lists. Those may come from another PID namespace, where the
// same number is another process, or none.
class ClientResolver {
 public:
  explicit ClientResolver(const ProcFs& proc) : proc_(proc) {}

  // Returns the local PID for each client's id, where there is one. Adds a client for each process that is known
  // only by holding the GPU open.
  std::map<std::string, int> resolve(Sample& sample);

  // Whether resolve() would give what it last gave, for observations in the same places, and add none.
  bool is_unchanged(const Sample& sample) const;

 private:
  using Listing = std::pair<std::string, int>;  // a vendor, and a PID that its driver gives

  bool is_local(int pid, const Entity& gpu, Time now);
  bool has_nvidia_nodes(Time now);
  const DeviceHolders& holders(Time now);
  std::set<int> unlisted_holders(const Entity& gpu, const Sample& sample);
  void match_holders(const Entity& gpu, const std::vector<EntityPtr>& foreign, Sample& sample,
                     std::map<std::string, int>& pids);

  const ProcFs& proc_;
  std::map<Listing, bool> local_;                    // for as long as the driver lists it
  std::optional<std::vector<EntityPtr>> all_local_;  // the last sample's entities, if it needed no search for holders
  DeviceHolders holders_;
  std::optional<Time> holders_found_at_;
  bool noted_ = false;
};

}  // namespace gpuwhy::collect
