#pragma once

#include <string>

#include "app/examine.h"

namespace gpuwhy::app {

struct ParentWatch {
  int pid = 0;
  std::string recording;  // empty if none is wanted
  bool force = false;
  std::string exception_file;  // where the parent puts the exception that ends the watched code, before it stops us
};

// Watches our parent, and the processes that it starts from now on, until a stop is requested. A line on stdout says
// that the watch has begun. If the parent ends first, this fails, and removes the parent's progress file.
Result<Examined> watch_parent(const ParentWatch& watch, sources::SourceOptions options,
                              const diagnose::Assumptions& assumptions, view::History& history);

}  // namespace gpuwhy::app
