#include "collect/host/process_signal.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "base/text.h"
#include "collect/host/device_holders.h"
#include "os/file.h"
#include "os/posix/descriptor.h"

namespace gpuwhy::collect {
namespace {

constexpr auto kSignals = std::to_array<std::pair<std::string_view, int>>({{"TERM", SIGTERM},
                                                                           {"INT", SIGINT},
                                                                           {"HUP", SIGHUP},
                                                                           {"USR1", SIGUSR1},
                                                                           {"STOP", SIGSTOP},
                                                                           {"CONT", SIGCONT},
                                                                           {"KILL", SIGKILL}});

// The collector gives the benefit of the doubt to a process whose open files it may not read. A signal must not.
bool may_be_a_stranger(const ProcFs& proc, const Entity& process) {
  const auto owner = split(process.owner, ':');
  const auto pid = owner.size() == 3 ? parse_integer(owner[1]) : std::nullopt;
  if (!pid) return true;
  const auto holds = holds_a_gpu(proc, static_cast<int>(*pid));
  if (os::path_exists("/dev/nvidiactl") || os::path_exists(kWslNode)) return holds != true;
  // Where its files can be read, the collector names a process on an AMD or Intel GPU only if it holds that GPU.
  return !holds && (os::path_exists("/dev/kfd") || os::path_exists("/dev/dri"));
}

}  // namespace

Result<> send_signal(const Entity& process, std::string_view signal) {
  const auto* known = std::ranges::find(kSignals, signal, [](const auto& entry) { return entry.first; });
  if (known == kSignals.end()) return fail("there is no signal {}", signal);
  if (process.kind != EntityKind::Process || !process.pid) return fail("that process cannot be seen from here");
  const int pid = *process.pid;
  const ProcFs proc({}, "");
  // The open folder stays this process's whatever becomes of the PID, and the kernel sends by the folder. It is opened
  // before the start time is checked, so what was checked is what it stands for.
  const os::UniqueFd folder = os::open_for_reading(proc.path(pid, ""));
  const auto stat = proc.stat(pid);
  if (!folder || !stat || process_id(pid, *stat) != process.id) return fail("pid {} has ended", pid);
  if (may_be_a_stranger(proc, process))
    return fail("pid {} cannot be confirmed as the process that the driver reported", pid);
  if (syscall(SYS_pidfd_send_signal, folder.get(), known->second, nullptr, 0) == 0) return {};
  if (errno == ESRCH) return fail("pid {} has ended", pid);
  if (errno == EPERM) return fail("you may not signal pid {}, which belongs to {}", pid, process.user);
  return fail("this kernel cannot signal a process safely ({}). Use: kill -{} {}", os::system_error_text(), signal,
              pid);
}

}  // namespace gpuwhy::collect
