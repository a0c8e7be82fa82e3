#pragma once

#include <memory>

#include "os/output_file.h"
#include "os/posix/descriptor.h"

namespace gpuwhy::os {

std::unique_ptr<OutputFile> output_to(UniqueFd file);

}  // namespace gpuwhy::os
