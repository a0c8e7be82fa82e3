#include "collect/python/memory_map.h"

#include <algorithm>

#include "base/text.h"
#include "collect/host/proc_text.h"

namespace gpuwhy::collect::python {
namespace {

constexpr size_t kMostImages = 16;

bool is_an_interpreter(std::string_view name) { return name.starts_with("python") || name.starts_with("libpython"); }

}  // namespace

MemoryMap parse_memory_map(std::string_view text, std::string_view program) {
  MemoryMap map;
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    const size_t slash = line.find('/');
    if (slash == std::string_view::npos) continue;
    const auto [range, permissions, offset] = first_words<3>(line);
    const auto start = parse_integer(range.substr(0, range.find('-')), 16);
    const auto end = parse_integer(range.substr(range.find('-') + 1), 16);
    if (!start || !end) continue;
    const std::string_view path = line.substr(slash);
    const std::string_view name = base_name(path);
    if (path.starts_with("/dev/") && !path.starts_with("/dev/shm/"))
      map.devices.push_back({static_cast<Address>(*start), static_cast<Address>(*end)});
    // A program of any name may have the interpreter built in, and then loads its extension modules.
    map.has_python = map.has_python || is_an_interpreter(name) || contains(name, ".cpython-");
    if (parse_integer(offset, 16) == 0 && (path == program || is_an_interpreter(name)) &&
        map.images.size() < kMostImages)
      map.images.push_back(static_cast<Address>(*start));
  }
  std::ranges::sort(map.devices, {}, &AddressRange::end);
  return map;
}

}  // namespace gpuwhy::collect::python
