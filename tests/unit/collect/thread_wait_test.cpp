#include "collect/host/thread_wait.h"

#include <sys/syscall.h>

#include "support.h"

namespace gpuwhy::collect {
namespace {

TEST(ThreadWait, GoesByTheKernelsFunction) {
  for (const char* name : {"do_sys_poll", "do_poll.constprop.0", "poll_schedule_timeout.constprop.0"})
    EXPECT_TRUE(wait_in_function(name) == Wait::Poll) << name;
  for (const char* name : {"futex_wait_queue_me", "__futex_wait", "futex_do_wait"})
    EXPECT_TRUE(wait_in_function(name) == Wait::Lock) << name;
  for (const char* name : {"hrtimer_nanosleep", "wait_woken", "ep_poll", "anon_pipe_read", "request_wait_answer"})
    EXPECT_TRUE(wait_in_function(name) == Wait::Other) << name;
  // Another user's process reads 0, and gVisor has no such file.
  for (const char* name : {"0", "", "some_new_function"}) EXPECT_TRUE(wait_in_function(name) == Wait::Unknown) << name;
}

Wait wait_of(int64_t call, std::string_view arguments) {
  return wait_in_poll(sprint("{} {} 0x0 0x0 0x0 0x7ffe02afe4d8 0x7fcbc20402ad\n", call, arguments));
}

TEST(ThreadWait, TellsAQueueFromASocket) {
  EXPECT_TRUE(wait_of(SYS_ppoll, "0x55d0c1ec6000 0x1 0x7ffe02afe4f0") == Wait::Queue);
  EXPECT_TRUE(wait_of(SYS_ppoll, "0x7ffe02afe518 0x1 0x7ffe02afe4f0") == Wait::Other);
  EXPECT_TRUE(wait_of(SYS_pselect6, "0x0 0x0 0x0") == Wait::Other);
#ifdef SYS_poll
  EXPECT_TRUE(wait_of(SYS_poll, "0x7fcbc1ec6000 0x1 0x1388") == Wait::Queue);
  EXPECT_TRUE(wait_of(SYS_poll, "0x7ffe02afe518 0x1 0x1388") == Wait::Other);
  // subprocess.communicate() and the like use the heap too.
  EXPECT_TRUE(wait_of(SYS_poll, "0x7fcbc1ec6000 0x1 0xffffffff") == Wait::Poll);
  EXPECT_TRUE(wait_of(SYS_poll, "0x7fcbc1ec6000 0x2 0x1388") == Wait::Poll);
#endif
  for (const char* text : {"", "running\n", "-1 0x7ffe02afe4d8 0x7fcbc20402ad\n"})
    EXPECT_TRUE(wait_in_poll(text) == Wait::Poll) << text;
}

}  // namespace
}  // namespace gpuwhy::collect
