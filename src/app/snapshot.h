#pragma once

#include <vector>

#include "diagnose/window/status.h"
#include "sources/open_source.h"

namespace gpuwhy::app {

// This machine's GPUs as they are now.
struct Snapshot {
  std::vector<diagnose::GpuStatus> gpus;  // none if the driver stalled or crashed before it listed them
  std::vector<Event> events;
};

// Fails, with the cause and the cure, if there is no driver or no GPU. A driver that hangs is given up on.
Result<Snapshot> take_snapshot(sources::SourceOptions options);

std::vector<EntityPtr> entities_of(const std::vector<diagnose::GpuStatus>& gpus);

}  // namespace gpuwhy::app
