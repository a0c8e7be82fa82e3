#include "base/byte_size.h"

#include <cmath>

#include "base/text.h"

namespace gpuwhy::inline base {

Result<double> parse_size(const std::string& text) {
  std::string_view suffix = text;
  const auto number = take_number(suffix);
  const std::string unit = lowercase(trim(suffix));
  const size_t power = unit.empty() ? std::string_view::npos : std::string_view("kmgt").find(unit.front());
  if (!number || *number < 0 || *number > 1e15 || power == std::string_view::npos ||
      !is_one_of(unit.substr(1), {"", "b", "i", "ib"}))
    return fail("'{}' is not a size with a unit, such as 20G or 512M", text);
  return std::ldexp(*number, 10 * (static_cast<int>(power) + 1));
}

}  // namespace gpuwhy::inline base
