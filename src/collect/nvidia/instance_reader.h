#pragma once

#include <list>
#include <memory>

#include "collect/backend.h"
#include "collect/nvidia/client_reader.h"
#include "collect/nvidia/gpm_reader.h"

namespace gpuwhy::collect::nvml {

// One GPU's MIG instances, with their memory, processes and activity.
class InstanceReader {
 public:
  InstanceReader(Handle& gpu, const Focus& focus) : gpu_(gpu), focus_(focus) {}

  // Each instance, followed by its clients. None without MIG.
  std::vector<Observation> read(const Entity& parent, const os::Clock& clock);

 private:
  struct Instance {
    Handle handle;
    EntityPtr entity;
    ClientReader clients;
    std::unique_ptr<GpmReader> gpm;
  };

  void list(const Entity& parent);

  Handle& gpu_;
  const Focus& focus_;
  std::list<Instance> instances_;
  std::optional<Time> listed_at_;
};

}  // namespace gpuwhy::collect::nvml
