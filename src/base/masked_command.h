#pragma once

#include <string>
#include <string_view>

namespace gpuwhy::inline base {

// Arguments with NULs between them, as in /proc/PID/cmdline, on one line. Values that look like secrets are masked.
std::string masked_command(std::string_view cmdline);

}  // namespace gpuwhy::inline base
