#include "collect/python/driving_thread.h"

#include "base/text.h"

namespace gpuwhy::collect::python {
namespace {

constexpr Duration kStaysTheDriver = 60s;  // after it was last seen to use the GPU
constexpr Duration kLongSleep = 150ms;
constexpr Duration kFirstSearchPause = 20ms;  // it grows while nothing is found
constexpr Duration kLongestSearchPause = 3s;
constexpr size_t kMostThreadsSearched = 64;
constexpr unsigned kLooksBetweenMain = 5;

bool uses_the_gpu(const ThreadLook& look) {
  using enum Activity;
  const Activity activity = activity_of(*look.stack, look.state);
  return activity == ForwardBackward || activity == Optimizer || activity == GpuWait || activity == Collective ||
         look.stack->step == Step::WaitForWorkers;
}

// For a thread, a queue or a future, or in an event loop.
bool waits_for_others(const ThreadLook& look) {
  const auto& frames = look.stack->frames;
  return look.state != ThreadState::Python && look.stack->activity == Activity::OwnCode &&
         (frames.empty() || is_one_of(path_in_package(frames.back()->file), {"threading.py", "selectors.py"}));
}

bool only_joins(const ThreadLook& look) {
  return std::ranges::any_of(look.stack->frames, [](const FramePtr& frame) {
    return path_in_package(frame->file) == "threading.py" && is_one_of(frame->function, {"join", "_shutdown"});
  });
}

}  // namespace

DrivingThread::DrivingThread(PythonProcess& python) : python_(python) { follow(python.main_thread()); }

void DrivingThread::follow(const Thread& thread) {
  thread_ = thread.state;
  const int id = is_on_main() ? python_.pid() : thread_with_inner_id(python_.pid(), thread.native_id);
  os_thread_ = id != 0 ? OsThread(python_.pid(), id) : OsThread();
  worked_at_.reset();
  search_pause_ = {};
}

// Whether it found another to follow.
bool DrivingThread::search(bool main_only_joins, Time now) {
  search_pause_ = std::clamp<Duration>(search_pause_ * 3 / 2, kFirstSearchPause, kLongestSearchPause);
  next_search_ = now + search_pause_;
  std::vector<Thread> threads = python_.threads();
  if (!is_on_main() && !threads.empty() && std::ranges::count(threads, thread_, &Thread::state) == 0) {
    follow(python_.main_thread());
    return true;
  }
  threads.resize(std::min(threads.size(), kMostThreadsSearched));
  const Thread* in_own_code = nullptr;
  for (const Thread& thread : threads) {
    const auto look = thread.state != thread_ ? python_.look_at(thread.state, nullptr, now) : std::nullopt;
    if (!look || look->stack->frames.empty()) continue;
    if (uses_the_gpu(*look)) {
      follow(thread);
      worked_at_ = now;
      return true;
    }
    if (in_own_code == nullptr && look->stack->own_frame()->origin == Origin::Own && !waits_for_others(*look))
      in_own_code = &thread;
  }
  if (in_own_code == nullptr || !main_only_joins) return false;
  follow(*in_own_code);
  return true;
}

bool DrivingThread::main_is_back_at_work(Time now) {
  const auto main = python_.look_at(python_.main_thread().state, nullptr, now);
  return main && uses_the_gpu(*main);
}

std::optional<ThreadLook> DrivingThread::look(Time now) {
  if (!is_on_main() && ++looks_ % kLooksBetweenMain == 0 && main_is_back_at_work(now)) {
    follow(python_.main_thread());
    worked_at_ = now;
  }
  auto look = python_.look_at(thread_, &os_thread_, now);
  if (!look && !is_on_main()) {
    follow(python_.main_thread());
    look = python_.look_at(thread_, &os_thread_, now);
  }
  if (!look) return look;
  if (uses_the_gpu(*look)) worked_at_ = now;
  if (std::exchange(last_stack_, look->stack) != look->stack || look->state != ThreadState::Asleep) same_since_ = now;
  // One that is not known to use the GPU is followed only until one is. One that has ended may have left its state.
  const bool is_in_doubt = is_on_main() ? waits_for_others(*look) || now - same_since_ >= kLongSleep : true;
  const bool works = worked_at_ && now - *worked_at_ < kStaysTheDriver && !look->stack->frames.empty();
  if (works || !is_in_doubt || now < next_search_ || !search(is_on_main() && only_joins(*look), now)) return look;
  return python_.look_at(thread_, &os_thread_, now);
}

}  // namespace gpuwhy::collect::python
