#pragma once

#include <memory>

#include "base/json_reader.h"
#include "net/remote.h"
#include "sources/open_source.h"

namespace gpuwhy::sources {

// Another machine's `gpuwhy serve`: as it goes, or with --since its history. `info` is its answer to /api/v1/info.
Result<std::unique_ptr<Source>> open_served(net::Remote remote, const JsonItem& info, const SourceOptions& options);

}  // namespace gpuwhy::sources
