#include "publish/alerts/alert_jobs.h"

#include "publish/alerts/journal.h"
#include "serve_support.h"
#include "sources/demo/demo.h"

namespace gpuwhy {
namespace {

GpuProcess process_of(const char* user, int pid, bool only_draws = false) {
  return {.client = share({.kind = EntityKind::Client, .graphics_only = only_draws, .pid = pid}),
          .process = share({.kind = EntityKind::Process, .pid = pid, .user = user, .command = sprint("job{}", pid)})};
}

std::string jobs_named(const diagnose::GpuStatus& first, const diagnose::GpuStatus& second,
                       std::optional<double> blamed_pid = {}) {
  std::string text;
  for (const publish::AlertJob& job : publish::jobs_on({&first, &second}, blamed_pid)) text += job.text() + ";";
  return text;
}

TEST(AlertJobs, EachJobIsNamedOnceAndTheDesktopIsNot) {
  const diagnose::GpuStatus first{.processes = {process_of("ann", 1), process_of("gdm", 2, true)}};
  const diagnose::GpuStatus second{.processes = {process_of("ann", 3), process_of("bob", 4)}};
  EXPECT_EQ(jobs_named(first, second), "user ann, PID 1: job1;user bob, PID 4: job4;");
}

TEST(AlertJobs, TheBlamedProcessComesFirstAndItsNeighbourIsLeftOut) {
  const diagnose::GpuStatus first{.processes = {process_of("ann", 1)}};
  const diagnose::GpuStatus second{.processes = {process_of("bob", 2), process_of("cy", 3)}};
  EXPECT_EQ(jobs_named(first, second, 3), "user cy, PID 3: job3;user ann, PID 1: job1;");
}

TEST(AlertJobs, AGpuWithNoProcessHasTheJobThatItIsAllocatedTo) {
  const diagnose::GpuStatus allocated{
      .allocations = {share({.kind = EntityKind::Allocation, .belongs_to = {.slurm_job = "4711"}})}};
  EXPECT_EQ(jobs_named({}, allocated), "slurm 4711;");
}

TEST(AlertJobs, EveryKindOfReceiverIsToldAlsoAfterARestart) {
  publish::AlertJournal journal;
  journal.record({}, Watched(*sources::open_demo("shared-node").value()).firing);
  const std::vector<publish::Alert> firing = publish::AlertJournal::from_json(journal.json()).firing();
  const auto hot = std::ranges::find(firing, "thermal-throttling", &publish::Alert::name);
  ASSERT_NE(hot, firing.end());
  EXPECT_TRUE(hot->title().ends_with("GPU 5, slurm 4713, user user3")) << hot->title();
  const char* line = "Job: user user3, slurm 4713, PID 18711: python sweep.py --lr 3e-4";
  EXPECT_TRUE(contains(publish::slack_message(*hot), line));
  EXPECT_TRUE(contains(publish::alertmanager_message({*hot}, hot->started), line));
  EXPECT_EQ(parse_json(publish::alert_json(*hot)).value()["jobs"].as_array()[0]["command"].as_string(),
            "python sweep.py --lr 3e-4");
}

}  // namespace
}  // namespace gpuwhy
