#pragma once

#include "collect/python/python_process.h"

namespace gpuwhy::collect::python {

// Follows the thread that drives the GPU. That is the main thread, unless it only waits while another trains, as under
// Ray or a web interface.
class DrivingThread {
 public:
  explicit DrivingThread(PythonProcess& python);

  // Nothing once the interpreter has ended.
  std::optional<ThreadLook> look(Time now);

  bool waits_on_a_lock() { return os_thread_.waits_on_a_lock(); }

 private:
  bool is_on_main() const { return thread_ == python_.main_thread().state; }
  void follow(const Thread& thread);
  bool search(bool main_only_joins, Time now);
  bool main_is_back_at_work(Time now);

  PythonProcess& python_;
  Address thread_ = 0;
  OsThread os_thread_;
  std::optional<Time> worked_at_;  // when it was last seen to use the GPU
  StackPtr last_stack_;
  Time same_since_;
  Time next_search_;
  Duration search_pause_{};
  unsigned looks_ = 0;
};

}  // namespace gpuwhy::collect::python
