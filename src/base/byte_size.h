#pragma once

#include <string>

#include "base/result.h"

namespace gpuwhy::inline base {

// "20G", "512MiB": bytes, in powers of 1024.
Result<double> parse_size(const std::string& text);

}  // namespace gpuwhy::inline base
