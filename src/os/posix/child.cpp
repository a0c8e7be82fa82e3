#include "os/posix/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "os/clock.h"
#include "os/posix/descriptor.h"

namespace gpuwhy::os {

Result<std::unique_ptr<Child>> Child::start(std::vector<std::string> command, Streams streams) {
  std::vector<char*> argv(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) argv[i] = command[i].data();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int target = 0;
  for (const int given : {streams.in, streams.out, streams.err}) {
    if (given < 0) posix_spawn_file_actions_addopen(&actions, target, "/dev/null", O_RDWR, 0);
    if (given >= 0) posix_spawn_file_actions_adddup2(&actions, given, target);
    ++target;
  }
  // Our threads block every signal, and some are ignored. Both would be inherited.
  sigset_t none;
  sigset_t all;
  sigemptyset(&none);
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  pid_t pid = 0;
  const int problem = posix_spawnp(&pid, command.front().c_str(), &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = problem;
  if (problem != 0) return fail("cannot run {}: {}", command.front(), system_error_text());
  return std::make_unique<Child>(pid);
}

Child::~Child() {
  for (const int signal : {SIGTERM, SIGKILL}) {
    if (status()) return;
    kill(-pid_, signal);
    status(1s);
  }
}

std::optional<int> Child::status(Duration patience) {
  const Duration give_up = uptime() + patience;
  while (!status_) {
    int raw = 0;
    if (waitpid(pid_, &raw, WNOHANG) != 0) {
      status_ = WIFSIGNALED(raw) ? 128 + WTERMSIG(raw) : WEXITSTATUS(raw);
    } else if (uptime() >= give_up) {
      break;
    } else {
      sleep_for(2ms);
    }
  }
  return status_;
}

}  // namespace gpuwhy::os
