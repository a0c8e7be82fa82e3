#pragma once

#include <string_view>
#include <vector>

#include "collect/python/remote_memory.h"

namespace gpuwhy::collect::python {

// What /proc/PID/maps says. It can be read without the right to read the memory itself.
struct MemoryMap {
  std::vector<Address> images;  // where the program and each library that may hold the interpreter begin
  std::vector<AddressRange> devices;
  bool has_python = false;  // some file's name shows it
};

// `program` is the path of the process's executable.
MemoryMap parse_memory_map(std::string_view text, std::string_view program);

}  // namespace gpuwhy::collect::python
