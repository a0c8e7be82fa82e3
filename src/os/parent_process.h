#pragma once

#include <memory>

#include "os/process_memory.h"

namespace gpuwhy::os {

// It changes when the parent ends.
int parent_pid();

// A parent that ignores or blocks SIGTERM or SIGCHLD passes that on. This undoes it.
void reset_inherited_signals();

// Asks the parent to open it, over the socket that is our stdin. Under Yama, a process may open its own memory and its
// descendants', and its child may not.
std::unique_ptr<ProcessMemory> open_process_memory_through_parent(int pid);

}  // namespace gpuwhy::os
