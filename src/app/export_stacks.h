#pragma once

#include <string>

#include "sources/open_source.h"
#include "view/stacks/folded.h"

namespace gpuwhy::app {

// Reads a source to its end, and writes its folded stacks to `path`; "-" is stdout. With no stacks, it writes nothing.
Result<> export_stacks(sources::SourceOptions options, view::FoldedTime which, const std::string& path, bool replace);

}  // namespace gpuwhy::app
