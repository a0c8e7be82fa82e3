#pragma once

#include <optional>
#include <string_view>

#include "collect/job/ending.h"

namespace gpuwhy::collect {

// From JSON that a job has written of its own exception: {"type", "message", "frames": [{"function", "file", "line",
// "source"}]}, the outermost frame first. Nothing if it is not that.
std::optional<UncaughtException> parse_reported_exception(std::string_view json);

}  // namespace gpuwhy::collect
