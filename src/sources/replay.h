#pragma once

#include <memory>

#include "sources/open_source.h"

namespace gpuwhy::sources {

// A file or a demo as if it were happening now, at `speed` times its own pace. A demo repeats without end.
Result<std::unique_ptr<Source>> open_replay(const SourceOptions& options, double speed);

}  // namespace gpuwhy::sources
