#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace gpuwhy::cli {

// Rewrites what nvidia-smi takes and our parser does not: -lms, a bare -l, and -i=0. Fails on the flags that change a
// GPU, and on those whose answer another command gives.
Result<std::vector<std::string>> from_smi_arguments(const std::vector<std::string>& arguments);

// Only -i=0 and its like.
std::vector<std::string> split_short_options(const std::vector<std::string>& arguments);

}  // namespace gpuwhy::cli
