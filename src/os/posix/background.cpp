#include "os/background.h"

#include <malloc.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <csignal>

#include "os/clock.h"
#include "os/posix/descriptor.h"
#include "os/posix/wake_event.h"
#include "os/signals.h"

namespace gpuwhy::os {
namespace {

// Harmless by default, and nothing else here uses it.
constexpr int kInterruption = SIGURG;

std::thread start_thread(std::function<void()> work) {
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  for (const int number : {kInterruption, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) sigdelset(&blocked, number);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  std::thread thread(std::move(work));
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return thread;
}

}  // namespace

void share_one_heap() { mallopt(M_ARENA_MAX, 1); }

void start_detached(std::function<void()> work) { start_thread(std::move(work)).detach(); }

RepeatedWork::RepeatedWork(std::function<Duration(const std::atomic<bool>& stopping)> work)
    : thread_(start_thread([this, work = std::move(work)] {
        while (!stopping_) wakeup_.wait(std::min<Duration>(work(stopping_), 24h));
      })) {}

RepeatedWork::~RepeatedWork() {
  stopping_ = true;
  wakeup_.notify();
  thread_.join();
}

BackgroundWork::BackgroundWork(std::function<void()> work) {
  struct sigaction action{};
  action.sa_handler = [](int /*number*/) {};
  sigaction(kInterruption, &action, nullptr);
  thread_ = start_thread([this, work = std::move(work)] {
    work();
    done_ = true;
  });
}

BackgroundWork::~BackgroundWork() {
  request_stop();
  // Again and again, since one that arrives just before a read does not interrupt it.
  while (!done_) {
    pthread_kill(thread_.native_handle(), kInterruption);
    sleep_for(5ms);
  }
  thread_.join();
}

WakeEvent::WakeEvent() : native_(std::make_unique<Native>()) {
  native_->event = UniqueFd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
}

WakeEvent::~WakeEvent() = default;

void WakeEvent::notify() const { eventfd_write(native_->event.get(), 1); }

bool WakeEvent::wait(Duration patience) const {
  pollfd wakeup{native_->event.get(), POLLIN, 0};
  if (patience > 0s) poll(&wakeup, 1, static_cast<int>(patience.count() / 1000));
  eventfd_t rings = 0;
  return eventfd_read(native_->event.get(), &rings) == 0;
}

}  // namespace gpuwhy::os
