#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "collect/host/kept_file.h"
#include "collect/host/proc_fs.h"

// What a sleeping thread waits for. This tells a loader worker that is ahead from one that waits for its data.
namespace gpuwhy::collect {

enum class Wait : uint8_t {
  Unknown,
  None,   // it runs, or is blocked on storage
  Poll,   // a queue, or a socket with a timeout: only the call's arguments can tell
  Queue,  // as both ends of PyTorch's DataLoader do when they have nothing to do
  Lock,
  Other,  // a timer, a socket, a pipe, a child or a FUSE server
};

// From /proc/PID/wchan, the kernel function that it sleeps in. The names vary with the kernel's version and build.
Wait wait_in_function(std::string_view wchan);

// From /proc/PID/syscall, for a thread whose function is that of Wait::Poll.
Wait wait_in_poll(std::string_view syscall);

// Whether Yama lets this process read others' `syscall`. It logs every refusal, so trying is not harmless.
bool may_read_system_calls(const ProcFs& proc);

class WaitReader {
 public:
  WaitReader() = default;
  WaitReader(const ProcFs& proc, int pid, bool with_system_calls)
      : wchan_(proc.path(pid, "wchan")), syscall_(proc.path(pid, "syscall")), with_system_calls_(with_system_calls) {}

  // Of the main thread, whose state in `stat` is `state`.
  Wait read(char state);

 private:
  KeptFile wchan_;
  KeptFile syscall_;
  bool with_system_calls_ = false;
};

}  // namespace gpuwhy::collect
