#pragma once

#include <string>

#include "app/config/serve_config.h"
#include "sources/open_source.h"

namespace gpuwhy::app {

struct ServeOptions {
  ServeFlags flags;
  sources::SourceOptions source;
  double speed = 1;  // of a replay
  std::string version;
};

// Until a signal asks it to stop, or a source that has an end reaches it.
Result<> serve(const ServeOptions& options);

}  // namespace gpuwhy::app
