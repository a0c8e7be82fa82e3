#pragma once

#include "os/posix/descriptor.h"
#include "os/process_memory.h"

// The kernel checks the right to read /proc/PID/mem when it is opened, so one process can open it for another.
namespace gpuwhy::os {

// Opens that file for whoever asks over `socket`, until they close it.
void serve_memory_files(const UniqueFd& socket);

// Asks the process at the other end of `socket` to.
std::unique_ptr<ProcessMemory> open_process_memory_through(int socket, int pid);

}  // namespace gpuwhy::os
