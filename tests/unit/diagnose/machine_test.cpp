#include "base/units.h"
#include "machine/doctor/doctor.h"
#include "machine/pick/pick.h"
#include "support.h"

namespace gpuwhy {
namespace {

std::string address_of(int index) { return sprint("0000:{:02x}:00.0", index + 1); }

diagnose::GpuStatus idle_gpu(int index, const std::string& nvlink_peers = "", const std::string& vendor = "nvidia") {
  return {.gpu = share({.kind = EntityKind::Gpu,
                        .name = "Card",
                        .index = index,
                        .pci_address = address_of(index),
                        .vendor = vendor,
                        .details = {{"nvlink_peers", nvlink_peers}}}),
          .metrics = {{Metric::Utilization, 0}, {Metric::MemoryUsed, 0}, {Metric::MemoryTotal, 16 * kGiB}}};
}

std::string picked(const std::vector<diagnose::GpuStatus>& gpus, size_t count) {
  Topology topology;
  for (const diagnose::GpuStatus& status : gpus) topology.gpus.push_back({status.gpu});
  return machine::pick_gpus(gpus, topology, {}, {.count = count}).value().value;
}

TEST(Pick, TheWorstLinkDecidesAndNotTheBest) {
  // 0 and 1 are the best pair, and only 2, 3 and 4 all reach each other.
  const std::vector gpus{idle_gpu(0, address_of(1) + "=12"), idle_gpu(1),
                         idle_gpu(2, sprint("{}=1 {}=1", address_of(3), address_of(4))),
                         idle_gpu(3, address_of(4) + "=1"), idle_gpu(4)};
  EXPECT_EQ(picked(gpus, 2), "0,1");
  EXPECT_EQ(picked(gpus, 3), "2,3,4");
}

TEST(Pick, FindsTheSwitchedGpusAmongMany) {
  std::vector<diagnose::GpuStatus> gpus;
  gpus.reserve(40);
  for (int i = 0; i < 40; ++i) gpus.push_back(idle_gpu(i, i % 10 == 9 ? "switch=18" : ""));
  EXPECT_EQ(picked(gpus, 4), "9,19,29,39");
}

TEST(Pick, IntegratedGraphicsDoNotStandInForACard) {
  const auto gpus = machine::of_main_vendor({idle_gpu(0, "", "intel"), idle_gpu(1)});
  ASSERT_EQ(gpus.size(), 1U);
  EXPECT_EQ(gpus.front().gpu->vendor, "nvidia");
}

TEST(Pick, ReservedMemoryThatIsNotToldApartIsNobodys) {
  diagnose::GpuStatus gpu = idle_gpu(0);
  gpu.metrics[Metric::MemoryUsed] = 614 * kMiB;
  EXPECT_TRUE(machine::judge_fitness(gpu, {}).fits());
  gpu.metrics[Metric::MemoryReserved] = 614 * kMiB;
  EXPECT_FALSE(machine::judge_fitness(gpu, {}).fits());
}

machine::CheckResult nodes_check(const machine::Examination& examination) {
  const machine::CheckResults results = machine::run_checks(examination);
  const auto found = std::ranges::find(results, "device-nodes", &machine::CheckResult::check);
  return found == results.end() ? machine::CheckResult{.cause = "not checked"} : *found;
}

TEST(Doctor, DeviceRulesAreAFaultOnlyIfTheyLeaveNoGpu) {
  machine::Examination examination;
  examination.installation.nodes = {{"/dev/nvidiactl", "nvidia", true},
                                    {"/dev/nvidia0", "nvidia", false, NodeAccess::DeniedByCgroup},
                                    {"/dev/nvidia1", "nvidia"}};
  EXPECT_EQ(nodes_check(examination).cause, "");
  examination.installation.nodes.back().access = NodeAccess::DeniedByCgroup;
  examination.installation.container = Container::Docker;
  EXPECT_EQ(nodes_check(examination).grade, machine::Grade::Critical);
  EXPECT_TRUE(mentions({nodes_check(examination).cure}, "daemon-reload"));
  examination.environment.in_slurm_job = true;
  EXPECT_TRUE(mentions({nodes_check(examination).cure}, "--gpus"));
}

TEST(Doctor, TheCureForAGroupDependsOnWhereOneIs) {
  machine::Examination examination;
  examination.installation.nodes = {
      {"/dev/dri/renderD128", "intel", false, NodeAccess::DeniedByMode, 109, "render", true}};
  EXPECT_TRUE(mentions({nodes_check(examination).cure}, "after this login began"));
  examination.installation.container = Container::Docker;
  EXPECT_TRUE(mentions({nodes_check(examination).cure}, "--group-add 109"));
  EXPECT_EQ(nodes_check(examination).grade, machine::Grade::Critical);
  examination.gpus = {idle_gpu(0)};
  EXPECT_EQ(nodes_check(examination).grade, machine::Grade::Info);
}

}  // namespace
}  // namespace gpuwhy
