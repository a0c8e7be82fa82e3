#pragma once

#include <memory>
#include <string>

#include "sources/open_source.h"

// History as a command's SOURCE.
namespace gpuwhy::sources {

// The user's history, or else the system's.
Result<std::string> this_machines_history();

// `folder` is a history, or the state folder that holds one. It fails if there are no readings in the chosen time.
Result<std::unique_ptr<Source>> open_history_source(const std::string& folder, const SourceOptions& options);

}  // namespace gpuwhy::sources
