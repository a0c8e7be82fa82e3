#pragma once

#include "sources/open_source.h"

namespace gpuwhy::sources {

// http(s)://, ssh:// or slurm://.
bool is_remote(std::string_view source);

// Sources that are all remote, as one. Those that cannot be reached are left out with a note, unless that is all.
Result<std::unique_ptr<Source>> open_remote(const SourceOptions& options);

}  // namespace gpuwhy::sources
