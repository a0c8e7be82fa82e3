#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

namespace gpuwhy::os {

// Another process's memory, which can only be read. Reading neither pauses nor signals it.
class ProcessMemory {
 public:
  virtual ~ProcessMemory() = default;

  // How many bytes could be read from the start. None can once the process has exited, or has run another program.
  virtual size_t read(uint64_t address, std::span<std::byte> into) = 0;
};

// Null if it is denied, or the process has gone.
std::unique_ptr<ProcessMemory> open_process_memory(int pid);

using MemoryOpener = std::function<std::unique_ptr<ProcessMemory>(int pid)>;

}  // namespace gpuwhy::os
