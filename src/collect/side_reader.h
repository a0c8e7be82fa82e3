#pragma once

#include <memory>
#include <string>

#include "collect/live_source.h"
#include "os/clock.h"

namespace gpuwhy::collect {

// Something besides the driver and /proc that has news of this machine's GPUs. Whatever may block does so on a thread
// of its own, so that it never delays a tick.
class SideReader {
 public:
  virtual ~SideReader() = default;

  // `sample` already has the GPUs and their processes.
  virtual void read(Sample& sample) = 0;

  // False while a short watch should go on for its first answer. It must not stay false for long.
  virtual bool settled() const { return true; }
};

// Null if there is nothing of the kind here, or no need of it.
using SideReaderFactory = std::unique_ptr<SideReader> (*)(const LiveOptions&, const os::Clock&,
                                                          const std::string& host);

}  // namespace gpuwhy::collect
