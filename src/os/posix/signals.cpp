#include "os/signals.h"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace gpuwhy::os {
namespace {

std::atomic<bool> stop_flag = false;

}  // namespace

void stop_gracefully_on_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler == SIG_IGN) continue;
    action.sa_handler = [](int /*number*/) { request_stop(); };
    // No SA_RESTART, so that blocking reads return. timeout(1) and schedulers send SIGTERM twice, so it is not reset.
    action.sa_flags = number == SIGINT ? static_cast<int>(SA_RESETHAND) : 0;
    sigaction(number, &action, nullptr);
  }
}

bool stop_requested() { return stop_flag; }

void request_stop() { stop_flag = true; }

void survive_write_failures() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

}  // namespace gpuwhy::os
