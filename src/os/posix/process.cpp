#include "os/process.h"

#include <unistd.h>

#include "base/text.h"
#include "os/file.h"

namespace gpuwhy::os {

int own_process_id() { return getpid(); }

std::optional<std::string> own_executable() { return read_link("/proc/self/exe"); }

std::optional<int> parent_process_id(int pid) {
  // "PID (NAME) STATE PARENT ...", where the name may hold anything.
  const std::string stat = read_line(sprint("/proc/{}/stat", pid));
  const auto fields = split_words(std::string_view(stat).substr(stat.rfind(')') + 1));
  const auto parent = fields.size() > 1 ? parse_integer(fields[1]) : std::nullopt;
  return parent ? std::optional(static_cast<int>(*parent)) : std::nullopt;
}

}  // namespace gpuwhy::os
