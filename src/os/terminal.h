#pragma once

#include <memory>
#include <optional>

#include "base/grid.h"
#include "base/key.h"
#include "base/result.h"
#include "base/time.h"
#include "os/background.h"

namespace gpuwhy::os {

// The whole of stdout's terminal, for as long as this lives. It is put back as it was on destruction, on Ctrl-Z, and
// on any signal that can be caught and ends the process. Ctrl-C, SIGTERM and a hang-up make stop_requested() true.
class Terminal {
 public:
  // Keys are read from the controlling terminal, so stdin may be a pipe.
  static Result<std::unique_ptr<Terminal>> open(bool use_mouse);
  virtual ~Terminal() = default;

  // An empty grid of its present size.
  virtual Grid blank() const = 0;
  virtual void show(const Grid& grid) = 0;

  // Nothing if `patience` runs out, a signal arrives, or `wakeup` is notified.
  virtual std::optional<Key> wait_for_key(Duration patience, const WakeEvent& wakeup) = 0;
};

}  // namespace gpuwhy::os
