#pragma once

#include <fmt/core.h>

#include <string>

namespace gpuwhy::inline base {

std::string vsprint(fmt::string_view pattern, fmt::format_args arguments);

// fmt::format, with its implementation compiled once. Debian has no static fmt, and the header-only form costs
// seconds in every file.
template <typename... Args>
std::string sprint(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
  return vsprint(pattern, fmt::make_format_args(arguments...));
}

}  // namespace gpuwhy::inline base
