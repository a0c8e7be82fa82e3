#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/sample.h"

namespace gpuwhy::collect {

// The sample's AMD GPUs as ROCm numbers them, which is the order of KFD's nodes. Null for one that is not in the
// sample.
std::vector<EntityPtr> gpus_in_rocm_order(const std::string& sysroot, const Sample& sample);

// The GPUs that a ROCm process's environment gives it, by our indexes: "2,3". ROCR_VISIBLE_DEVICES chooses first, and
// HIP_VISIBLE_DEVICES (or else CUDA_VISIBLE_DEVICES) counts within that. Empty if none is set, or one cannot be
// followed.
std::string rocm_visible_gpus(std::string_view environment, std::vector<EntityPtr> gpus);

}  // namespace gpuwhy::collect
