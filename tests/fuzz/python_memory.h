#pragma once

#include <string>
#include <string_view>

namespace gpuwhy::fuzz {

// Reads the bytes as the memory of a Python process, which begins with its loaded image. Returns a flaw, or "".
std::string flaw_in_python_memory(std::string_view bytes);

}  // namespace gpuwhy::fuzz
