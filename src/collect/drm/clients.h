#pragma once

#include <map>
#include <vector>

#include "collect/drm/fdinfo.h"
#include "collect/drm/node_holders.h"
#include "collect/drm/sysfs.h"

namespace gpuwhy::collect::drm {

// One process's use of one GPU, over all its DRM clients.
struct Use {
  std::optional<double> device_bytes;
  std::optional<double> system_bytes;
  PerEngine busy;  // how many engines of each class it kept busy since the last reading
  bool has_rendered = false;
  bool has_computed = false;
  bool has_worked = false;
  Absence why_no_load = Absence::Unsupported;
};

using Uses = std::map<int, Use>;  // by PID

// A GPU's DRM clients, each counted once however many descriptors and processes share it.
class ClientTable {
 public:
  // On xe this wakes the GPU.
  void read(const std::vector<OpenNode>& open, const Sysfs& proc, const std::string& pci_address, Time now);
  void forget() { *this = {}; }

  const Uses& uses() const { return uses_; }
  const PerEngine& capacity() const { return capacity_; }

  // Whether every client of this reading and the one before was in both, so that none of their work was missed.
  bool is_steady() const { return steady_; }

 private:
  void add_load(Use& use, Fdinfo& client, const Fdinfo& before, Duration span);

  std::map<std::string, Fdinfo> clients_;  // by client ID
  std::optional<Time> read_at_;
  Uses uses_;
  PerEngine capacity_;
  bool steady_ = false;
};

// One for each use. An integrated GPU's memory is both its own and the host's.
std::vector<Observation> observe_clients(const Uses& uses, const Entity& gpu, Time now);

}  // namespace gpuwhy::collect::drm
