#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <thread>

#include "base/time.h"

namespace gpuwhy::os {

// Call it before any thread starts. Ours mostly sleep, and a heap for each would keep what the others could reuse.
void share_one_heap();

// Lets one thread wake another that is waiting for it, or for a key.
class WakeEvent {
 public:
  struct Native;

  WakeEvent();
  WakeEvent(const WakeEvent&) = delete;
  WakeEvent& operator=(const WakeEvent&) = delete;
  ~WakeEvent();

  void notify() const;

  // Whether it was notified, or is within `patience`. That clears it.
  bool wait(Duration patience = {}) const;

  // For the rest of os/, which waits for this and other things at once.
  const Native& native() const { return *native_; }

 private:
  std::unique_ptr<Native> native_;
};

// For work that may block for good, so that nobody can wait for it. Its thread takes none of the process's signals.
void start_detached(std::function<void()> work);

// Runs `work` on a thread that takes none of the process's signals. `work` must return once stop_requested() is true:
// destruction requests that stop, interrupts its sleeps and reads, and waits for it.
class BackgroundWork {
 public:
  explicit BackgroundWork(std::function<void()> work);
  BackgroundWork(const BackgroundWork&) = delete;
  BackgroundWork& operator=(const BackgroundWork&) = delete;
  ~BackgroundWork();

 private:
  std::atomic<bool> done_ = false;
  std::thread thread_;
};

// Calls `work` at once, and again after each pause that it returns, on a thread that takes none of the process's
// signals. Destruction waits for a call under way, which should look at `stopping` often.
class RepeatedWork {
 public:
  explicit RepeatedWork(std::function<Duration(const std::atomic<bool>& stopping)> work);
  RepeatedWork(const RepeatedWork&) = delete;
  RepeatedWork& operator=(const RepeatedWork&) = delete;
  ~RepeatedWork();

  // Cuts the present pause, or the next, short.
  void hurry() const { wakeup_.notify(); }

 private:
  std::atomic<bool> stopping_ = false;
  WakeEvent wakeup_;
  std::thread thread_;
};

}  // namespace gpuwhy::os
