#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "model/entity.h"

namespace gpuwhy::ingest {

// "node7: ", which pdsh and clush put in front of each line of that machine. Empty if the line has none.
std::string_view machine_label_of(std::string_view line);

// Takes those labels off, and tells the GPUs of one machine from those of another.
class MachineLabels {
 public:
  std::string_view strip(std::string_view line);

  // The GPU as one of the machine whose line was stripped last.
  EntityPtr place(const EntityPtr& gpu);

 private:
  std::string machine_;
  std::map<std::pair<std::string, EntityPtr>, EntityPtr> placed_;
};

}  // namespace gpuwhy::ingest
