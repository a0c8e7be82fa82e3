#pragma once

#include "os/background.h"
#include "os/posix/descriptor.h"

namespace gpuwhy::os {

struct Doorbell::Native {
  UniqueFd event;  // readable from ring() until answer()
};

}  // namespace gpuwhy::os
