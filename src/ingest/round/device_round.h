#pragma once

#include <deque>
#include <map>
#include <string>

#include "ingest/log_format.h"

namespace gpuwhy::ingest {

// Gathers a tick's GPUs, MIG instances and allocations, from a log that describes them anew each time. One that is
// described as in the tick before keeps its EntityPtr.
class DeviceRound {
 public:
  struct Member {
    Entity entity;
    Observation observation;  // its entity is set at the close
  };

  bool empty() const { return members_.empty(); }
  Member* find(const std::string& id);

  // The member with that id, which is added if there is none. It lasts until the close.
  Result<Member*> add(Entity entity);

  // Of the pod or the Slurm job in `owner`.
  Result<> add_allocation(const Entity& device, Owner owner);

  // Also marks the GPUs that have instances as split.
  std::vector<Observation> close();

 private:
  std::deque<Member> members_;
  std::map<std::string, Member*> by_id_;
  std::map<std::string, EntityPtr> earlier_;
};

}  // namespace gpuwhy::ingest
