#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "collect/live_source.h"

namespace gpuwhy::sources {

struct RemoteMachine {
  std::string name;     // for messages
  std::string machine;  // in place of its own host name; may be empty
  bool reconnects = true;
  // The source must end soon after `stopping` is set.
  std::function<Result<std::unique_ptr<Source>>(const std::atomic<bool>& stopping)> open;
};

// Other machines as they are now, on this one's clock. Each is read on a thread of its own, so one that is dead or slow
// holds up no other. It fails only if none answers.
std::unique_ptr<Source> watch_machines(std::string name, std::vector<RemoteMachine> machines,
                                       const collect::LiveOptions& options);

}  // namespace gpuwhy::sources
