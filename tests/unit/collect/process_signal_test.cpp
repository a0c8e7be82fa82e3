#include "collect/host/process_signal.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>

#include "collect/host/proc_fs.h"
#include "os/file.h"

namespace gpuwhy {
namespace {

volatile std::sig_atomic_t received = 0;

TEST(ProcessSignal, ReachesTheProcessThatWasSeenAndNoHeirToItsPid) {
  if (os::path_exists("/dev/nvidiactl")) GTEST_SKIP() << "with a real driver, only processes on a GPU are signalled";
  const auto before = std::signal(SIGUSR1, [](int) { received = 1; });
  collect::ProcStat stat = *collect::ProcFs({}, "").stat(getpid());
  const auto seen_as = [&] {
    const std::string id = collect::process_id(getpid(), stat);
    return Entity{.kind = EntityKind::Process, .id = id, .pid = getpid(), .owner = id};
  };
  const Entity ourselves = seen_as();
  --stat.start_ticks;
  EXPECT_FALSE(collect::send_signal(seen_as(), "USR1"));
  EXPECT_FALSE(collect::send_signal({.kind = EntityKind::Client, .id = ourselves.id, .pid = getpid()}, "USR1"));
  EXPECT_EQ(received, 0);
  EXPECT_TRUE(collect::send_signal(ourselves, "USR1"));
  EXPECT_EQ(received, 1);
  std::signal(SIGUSR1, before);
}

}  // namespace
}  // namespace gpuwhy
