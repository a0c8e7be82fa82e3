#define FMT_HEADER_ONLY
#include "base/sprint.h"

#include <fmt/format.h>

namespace gpuwhy::inline base {

std::string vsprint(fmt::string_view pattern, fmt::format_args arguments) { return fmt::vformat(pattern, arguments); }

}  // namespace gpuwhy::inline base
