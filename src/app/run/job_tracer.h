#pragma once

#include <memory>
#include <string>

#include "model/source.h"

namespace gpuwhy::app {

// Once the job is steady, has each of its PyTorch processes trace itself for `length`. What the traces show comes with
// a later sample of their GPUs. `folder` is the one that was given to direct_kineto_to().
std::unique_ptr<Source> with_one_trace(std::unique_ptr<Source> job, const std::string& folder, Duration length);

}  // namespace gpuwhy::app
