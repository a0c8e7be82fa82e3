#pragma once

#include "sources/open_source.h"

namespace gpuwhy::app {

// The terminal view, until the user quits.
Result<> run_top(sources::SourceOptions options, bool use_mouse);

}  // namespace gpuwhy::app
