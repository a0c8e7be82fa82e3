#pragma once

#include "os/background.h"
#include "os/posix/descriptor.h"

namespace gpuwhy::os {

struct WakeEvent::Native {
  UniqueFd event;  // readable from notify() until wait()
};

}  // namespace gpuwhy::os
