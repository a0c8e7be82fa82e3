#include "collect/host/thread_wait.h"

#include <sys/syscall.h>

#include <charconv>

#include "base/text.h"

namespace gpuwhy::collect {
namespace {

constexpr uint64_t kNearestFrames = 64 << 10;  // bytes above the stack pointer
constexpr uint64_t kQueueTimeout = 5000;       // ms; PyTorch's MP_STATUS_CHECK_INTERVAL
constexpr uint64_t kTimeoutSlack = 100;        // ms; Python takes off the time that has passed
constexpr int kPtraceCapability = 19;

#ifdef SYS_poll
constexpr int64_t kPoll = SYS_poll;
#else
constexpr int64_t kPoll = SYS_ppoll;
#endif

std::optional<uint64_t> from_hex(std::string_view word) {
  if (word.starts_with("0x")) word.remove_prefix(2);
  uint64_t value = 0;
  const char* const first = std::to_address(word.begin());
  const auto parsed = std::from_chars(first, first + word.size(), value, 16);
  return parsed.ec == std::errc() ? std::optional(value) : std::nullopt;
}

}  // namespace

Wait wait_in_function(std::string_view wchan) {
  if (contains_any(wchan, {"do_sys_poll", "poll_schedule_timeout"}) || wchan.starts_with("do_poll")) return Wait::Poll;
  if (contains(wchan, "futex")) return Wait::Lock;
  return contains_any(wchan,
                      {"nanosleep", "do_select", "sys_select", "ep_poll", "epoll_wait", "wait_woken", "sk_wait_data",
                       "sk_stream_wait", "wait_for_connect", "wait_for_more_packets", "sock_alloc_send", "unix_stream",
                       "pipe_read", "pipe_write", "pipe_wait", "do_wait", "request_wait_answer", "lock_inode_wait"})
             ? Wait::Other
             : Wait::Unknown;
}

Wait wait_in_poll(std::string_view syscall) {
  const auto words = first_words<8>(syscall);  // the call's number, six arguments and the stack pointer
  const auto number = parse_integer(words[0]);
  const auto list = from_hex(words[1]);
  const auto stack = from_hex(words[7]);
  if (!number || !list || !stack) return Wait::Poll;
  if (*number == SYS_pselect6) return Wait::Other;
#ifdef SYS_select
  if (*number == SYS_select) return Wait::Other;  // time.sleep, before Python 3.11
#endif
  if (*number != kPoll && *number != SYS_ppoll) return Wait::Poll;
  // Python's sockets and TLS keep the list of descriptors on the stack. Its queues keep it on the heap.
  if (*list >= *stack && *list - *stack < kNearestFrames) return Wait::Other;
  const uint64_t timeout = from_hex(words[3]).value_or(0);  // for ppoll, only its address
  const bool as_a_loader =
      *number == SYS_ppoll ? timeout != 0 : timeout <= kQueueTimeout && timeout + kTimeoutSlack >= kQueueTimeout;
  return from_hex(words[2]) == 1U && as_a_loader ? Wait::Queue : Wait::Poll;
}

bool may_read_system_calls(const ProcFs& proc) {
  constexpr int64_t kNobody = 3;
  const std::string text = os::read_file(proc.sysroot() + "/proc/sys/kernel/yama/ptrace_scope").value_or("");
  const int64_t scope = parse_integer(trim(text)).value_or(0);
  if (scope == 0) return true;
  const std::string status = os::read_file(proc.sysroot() + "/proc/self/status").value_or("");
  const uint64_t capabilities = from_hex(line_after(status, "CapEff:").value_or("")).value_or(0);
  return scope < kNobody && (capabilities >> kPtraceCapability & 1) != 0;
}

Wait WaitReader::read(char state) {
  if (state != 'S') return Wait::None;
  const Wait wait = wait_in_function(wchan_.read().value_or(""));
  if (wait != Wait::Poll || !with_system_calls_) return wait;
  const auto call = syscall_.read();
  // A security module may log each refusal.
  if (syscall_.denied()) with_system_calls_ = false;
  return wait_in_poll(call.value_or(""));
}

}  // namespace gpuwhy::collect
