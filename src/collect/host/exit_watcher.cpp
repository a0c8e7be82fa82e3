#include "collect/host/exit_watcher.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/sprint.h"
#include "collect/host/exit_state.h"
#include "collect/host/kept_file.h"
#include "collect/host/proc_fs.h"
#include "os/posix/wake_event.h"

namespace gpuwhy::collect {
namespace {

// The system call's number on every processor. The headers of glibc 2.28, which the packages use, do not have it.
constexpr long kPidfdOpen = 434;

// Before Linux 5.3, and in some sandboxes, there is no pidfd to wait on. torchrun leaves a zombie for up to 100 ms.
constexpr int kMillisecondsBetweenLooks = 100;

// The first version of the kernel's pidfd_info, which the headers of older systems lack.
struct PidfdInfo {
  uint64_t mask = 0;
  uint64_t cgroup = 0;
  std::array<uint32_t, 11> ids{};
  int32_t exit_code = 0;
};

// From Linux 6.15 on, for any user, once the parent has waited for it.
std::optional<int> kept_wait_status(const os::UniqueFd& pidfd) {
  constexpr uint64_t kInfoExit = 1 << 3;
  PidfdInfo info{kInfoExit};
  const bool has_it =
      pidfd && ioctl(pidfd.get(), _IOWR(0xff, 11, PidfdInfo), &info) == 0 && (info.mask & kInfoExit) != 0;
  return has_it ? std::optional(info.exit_code) : std::nullopt;
}

}  // namespace

class ExitWatcher::Watched {
 public:
  explicit Watched(int pid)
      : pid_(pid), pidfd_(static_cast<int>(syscall(kPidfdOpen, pid, 0))), stat_(sprint("/proc/{}/stat", pid)) {}

  // The pidfd was opened before this check, so it stands for the process that is checked.
  bool start(const std::string& id) {
    const std::string text = stat_.read().value_or("");
    const auto stat = parse_proc_stat(text);
    if (!stat || process_id(pid_, *stat) != id) return false;
    start_ticks_ = stat->start_ticks;
    is_code_shown_ = parse_exit_state(text).value_or(ExitState{}).is_shown;
    return true;
  }

  int pidfd() const { return pidfd_.get(); }
  bool has_ended() const { return ended_at_.has_value(); }

  // It has no memory left once it is a zombie, and no file once its parent has waited for it.
  void look(Time now) {
    pollfd ended{pidfd_.get(), POLLIN, 0};
    if (has_ended() || (pidfd_ && poll(&ended, 1, 0) <= 0)) return;
    const std::string text = stat_.read().value_or("");
    const auto stat = parse_proc_stat(text);
    const bool is_there = stat && stat->start_ticks == start_ticks_;
    if (const auto state = is_there ? parse_exit_state(text) : std::nullopt)
      wait_status_ = state->wait_status(is_code_shown_);
    if (pidfd_ || !is_there || stat->has_exited()) ended_at_ = now;
  }

  std::optional<Exit> exit() const {
    if (!ended_at_) return std::nullopt;
    return Exit{*ended_at_, wait_status_ ? wait_status_ : kept_wait_status(pidfd_)};
  }

 private:
  int pid_;
  os::UniqueFd pidfd_;
  KeptFile stat_;
  int64_t start_ticks_ = 0;
  bool is_code_shown_ = false;
  std::optional<Time> ended_at_;
  std::optional<int> wait_status_;
};

ExitWatcher::ExitWatcher(const os::Clock& clock)
    : clock_(clock), work_([this](const auto& /*stopping*/) {
        wait_for_one();
        return Duration{};
      }) {}

ExitWatcher::~ExitWatcher() {
  closing_ = true;
  changed_.notify();
}

bool ExitWatcher::watch(const Entity& process) {
  auto watched = std::make_shared<Watched>(*process.pid);
  if (!watched->start(process.id)) return false;
  const std::scoped_lock lock(mutex_);
  watched_[process.id] = std::move(watched);
  changed_.notify();
  return true;
}

void ExitWatcher::forget(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  watched_.erase(id);
  changed_.notify();
}

std::optional<Exit> ExitWatcher::exit_of(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  Watched& watched = *watched_.at(id);
  watched.look(clock_.now());
  return watched.exit();
}

void ExitWatcher::wait_for_one() {
  std::vector<std::shared_ptr<Watched>> running;  // which keeps their descriptors open
  std::vector<pollfd> awaited{{changed_.native().event.get(), POLLIN, 0}};
  std::unique_lock lock(mutex_);
  for (const auto& [id, watched] : watched_) {
    if (watched->has_ended()) continue;
    running.push_back(watched);
    awaited.push_back({watched->pidfd(), POLLIN, 0});
  }
  lock.unlock();
  if (closing_) return;
  const bool must_look = std::ranges::any_of(awaited, [](const pollfd& one) { return one.fd < 0; });
  poll(awaited.data(), awaited.size(), must_look ? kMillisecondsBetweenLooks : -1);
  changed_.wait();
  lock.lock();
  const Time now = clock_.now();
  for (const auto& watched : running) watched->look(now);
}

}  // namespace gpuwhy::collect
