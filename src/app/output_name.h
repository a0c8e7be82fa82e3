#pragma once

#include <string>

namespace gpuwhy::app {

// Fills in %j (the job), %h (the host), %r (the rank) and %%, so that ranks and requeued jobs each get a file.
std::string output_name(const std::string& pattern);

}  // namespace gpuwhy::app
