#pragma once

#include <memory>

#include "ingest/log_options.h"
#include "model/source.h"
#include "os/input.h"

namespace gpuwhy::ingest {

// The output of `nvidia-smi --query-gpu=... --format=csv`.
Result<std::unique_ptr<Source>> open_smi_csv(std::unique_ptr<os::Input> input, const LogOptions& options);

}  // namespace gpuwhy::ingest
