#include "collect/python/os_threads.h"

#include "base/text.h"
#include "collect/host/thread_wait.h"

namespace gpuwhy::collect::python {
namespace {

std::string thread_file(int pid, int thread, std::string_view name) {
  return sprint("/proc/{}/task/{}/{}", pid, thread, name);
}

std::vector<int> threads_of(int pid) {
  std::vector<int> threads;
  for (const std::string& name : os::list_folder(sprint("/proc/{}/task", pid)))
    threads.push_back(static_cast<int>(parse_integer(name).value_or(0)));
  return threads;
}

}  // namespace

OsThread::OsThread(int pid, int thread)
    : stat_(thread_file(pid, thread, "stat")),
      wchan_(thread_file(pid, thread, "wchan")),
      schedstat_(thread_file(pid, thread, "schedstat")) {}

ThreadState OsThread::state() {
  const std::string text = stat_.read().value_or("");
  const size_t after_name = text.rfind(") ");
  const char letter = after_name != std::string::npos ? text[after_name + 2] : 'X';
  was_asleep_ = letter == 'S' || letter == 'D';
  return letter == 'R'                    ? ThreadState::Native
         : letter == 'X' || letter == 'Z' ? ThreadState::Unknown
                                          : ThreadState::Asleep;
}

bool OsThread::sleeps_on() {
  const std::string before = std::exchange(runs_, was_asleep_ ? schedstat_.read().value_or("") : "");
  // A kernel that keeps no such counts gives zeros.
  return !before.empty() && !before.ends_with(" 0\n") && before == runs_;
}

bool OsThread::waits_on_a_lock() { return wait_in_function(wchan_.read().value_or("")) == Wait::Lock; }

int thread_with_inner_id(int pid, int inner_id) {
  const auto has_it = [&](int thread) {
    const std::string status = os::read_file(thread_file(pid, thread, "status")).value_or("");
    const auto ids = split_words(line_after(status, "NSpid:").value_or(line_after(status, "Pid:").value_or("")));
    return !ids.empty() && parse_integer(ids.back()) == inner_id;
  };
  if (inner_id <= 0) return 0;
  if (has_it(inner_id)) return inner_id;
  const std::vector<int> threads = threads_of(pid);
  const auto found = std::ranges::find_if(threads, has_it);
  return found != threads.end() ? *found : 0;
}

int ThreadFinder::find() {
  const std::map<int, Seen> before = std::exchange(threads_, {});
  int newest = 0;
  for (const int thread : threads_of(pid_)) {
    Seen& seen = threads_[thread] = before.contains(thread) ? before.at(thread) : Seen{};
    if (!seen.has_the_name && seen.looks < 2)
      seen = {seen.looks + 1, os::read_line(thread_file(pid_, thread, "comm")) == name_};
    if (seen.has_the_name) newest = std::max(newest, thread);
  }
  return newest;
}

}  // namespace gpuwhy::collect::python
