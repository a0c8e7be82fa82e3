#include "os/parent_process.h"

#include <unistd.h>

#include <csignal>
#include <initializer_list>

#include "os/posix/process_memory.h"

namespace gpuwhy::os {

int parent_pid() { return getppid(); }

void reset_inherited_signals() {
  for (const int number : {SIGTERM, SIGCHLD}) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
}

std::unique_ptr<ProcessMemory> open_process_memory_through_parent(int pid) {
  return open_process_memory_through(STDIN_FILENO, pid);
}

}  // namespace gpuwhy::os
