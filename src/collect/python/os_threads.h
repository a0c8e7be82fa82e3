#pragma once

#include <map>
#include <string>

#include "collect/host/kept_file.h"
#include "model/profile/stack.h"

// What /proc shows of a process's threads. None of it needs the right to read its memory.
namespace gpuwhy::collect::python {

class OsThread {
 public:
  OsThread() = default;
  OsThread(int pid, int thread);

  // Native, Asleep, or Unknown if it has gone.
  ThreadState state();

  // Whether it has not run since state() last found it asleep. Asking costs a fraction of what state() does.
  bool sleeps_on();

  // As it does for the GIL, and for a queue or a future.
  bool waits_on_a_lock();

 private:
  KeptFile stat_;
  KeptFile wchan_;
  KeptFile schedstat_;
  bool was_asleep_ = false;
  std::string runs_;  // its schedstat before that, which counts each time that it gets a core
};

// The ID here of the thread that has this ID in its own PID namespace; 0 if there is none.
int thread_with_inner_id(int pid, int inner_id);

// Looks for a thread by its name, and reads each thread's only twice: a thread names itself just after it starts.
class ThreadFinder {
 public:
  ThreadFinder(int pid, std::string name) : pid_(pid), name_(std::move(name)) {}

  // The newest of that name; 0 if there is none.
  int find();

 private:
  struct Seen {
    int looks = 0;
    bool has_the_name = false;
  };

  int pid_;
  std::string name_;
  std::map<int, Seen> threads_;
};

}  // namespace gpuwhy::collect::python
