#pragma once

#include <map>
#include <optional>
#include <string>

#include "ingest/log_format.h"

namespace gpuwhy::ingest {

// Hands out the same description for as long as nothing in it changes.
class LoggedEntities {
 public:
  EntityPtr keep(Entity entity);

  // Adds the process, unless the tick has it from another GPU, and returns its client on `gpu`.
  Observation& add_client(LogTick& tick, const Entity& gpu, Entity process, bool graphics_only,
                          std::optional<double> resident_bytes = std::nullopt);

 private:
  std::map<std::string, EntityPtr> known_;
};

}  // namespace gpuwhy::ingest
