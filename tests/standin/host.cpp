#include "host.h"

#include <dlfcn.h>
#include <sys/prctl.h>
#include <sysexits.h>

#include <chrono>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <thread>

namespace standin {

namespace {

double seconds_on(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

}  // namespace

double unix_seconds() {
  static const double boot = seconds_on(CLOCK_REALTIME) - seconds_on(CLOCK_BOOTTIME);
  return boot + seconds_on(CLOCK_BOOTTIME);
}

double clock_step_seconds() { return std::round(seconds_on(CLOCK_REALTIME) - unix_seconds()); }

void sleep_seconds(double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }

bool is_running(std::uint32_t pid) {
  std::ifstream file("/proc/" + std::to_string(pid) + "/stat");
  std::string stat;
  std::getline(file, stat, '\0');
  // The command name may itself hold ") ", so the state follows the last one.
  const auto name_end = stat.rfind(") ");
  return name_end != std::string::npos && stat[name_end + 2] != 'Z' && stat[name_end + 2] != 'X';
}

bool is_exported_function(const std::string& name) {
  // Never closed: the library is linked as nodelete.
  static void* const self = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return name.starts_with("nvml") && dlsym(self, name.c_str()) != nullptr;
}

void fail_test_setup(const std::string& message) {
  static_cast<void>(std::fputs(("NVML stand-in: " + message + "\n").c_str(), stderr));
  std::_Exit(EX_CONFIG);
}

void crash_without_core() {
  // Unlike a core size limit, this also holds when core files are piped to a program.
  prctl(PR_SET_DUMPABLE, 0);
  // Bypasses any handler, so that a sanitized build dies of the signal just as a plain one does.
  static_cast<void>(std::signal(SIGSEGV, SIG_DFL));
  sigset_t segv;
  sigemptyset(&segv);
  sigaddset(&segv, SIGSEGV);
  pthread_sigmask(SIG_UNBLOCK, &segv, nullptr);
  static_cast<void>(std::raise(SIGSEGV));
  std::abort();
}

}  // namespace standin
