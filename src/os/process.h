#pragma once

#include <optional>
#include <string>

namespace gpuwhy::os {

int own_process_id();

// The path of this program's file.
std::optional<std::string> own_executable();

// Nothing if there is no such process here.
std::optional<int> parent_process_id(int pid);

}  // namespace gpuwhy::os
