#include "support.h"

namespace gpuwhy {
namespace {

using Gpu = sources::SimulatedGpu;

std::string sign_of(const diagnose::Diagnosis& diagnosis) {
  const auto found = std::ranges::find(diagnosis.findings, FindingId::LinkDegraded, &Finding::id);
  if (found == diagnosis.findings.end()) return "none";
  const std::string sign = found->facts.text(Fact::LinkSign);
  EXPECT_EQ(found->severity == Severity::Warning, !sign.empty());
  EXPECT_EQ(static_cast<bool>(mentions(view::wording_of(*found).advice, "reseat")),
            sign == "fell" || sign == "below-peers");
  return sign.empty() ? "as built" : sign;
}

TEST(PcieLink, ThatIsAlwaysSlowMayBeBuiltSo) {
  EXPECT_EQ(sign_of(diagnosis_of({1, 30, [](Gpu& gpu, int, int) { gpu.pcie_lanes = 8; }})), "as built");
  EXPECT_EQ(sign_of(diagnosis_of({4, 30, [](Gpu& gpu, int, int) { gpu.pcie_lanes = 8; }})), "as built");
  EXPECT_EQ(sign_of(diagnosis_of({1, 30, [](Gpu& gpu, int, int) { gpu.pcie_generation = 3; }})), "as built");
}

TEST(PcieLink, ThatFellIsAFault) {
  EXPECT_EQ(sign_of(diagnosis_of({1, 60, [](Gpu& gpu, int, int second) { gpu.pcie_lanes = second < 40 ? 16 : 8; }})),
            "fell");
  EXPECT_EQ(sign_of(diagnosis_of({1, 60, [](Gpu& gpu, int, int second) { gpu.pcie_generation = second < 9 ? 5 : 1; }})),
            "fell");
}

TEST(PcieLink, ThatSavesPowerDidNotFall) {
  // It is read every 5 s, so the idle link lingers in the readings each time that work resumes.
  EXPECT_EQ(sign_of(diagnosis_of({1, 120,
                                  [](Gpu& gpu, int, int second) {
                                    gpu.busy = second % 30 < 10 ? 0 : 1;
                                    gpu.pcie_lanes = second % 30 < 15 ? 8 : 16;
                                    gpu.pcie_generation = second % 30 < 15 ? 1 : 5;
                                  }})),
            "none");
  EXPECT_EQ(sign_of(diagnosis_of({1, 60,
                                  [](Gpu& gpu, int, int second) {
                                    gpu.busy = second < 20 ? 1 : 0.55;
                                    gpu.pcie_generation = second < 20 ? 5 : 2;
                                  }})),
            "none");
}

TEST(PcieLink, IsHeldAgainstItsPeers) {
  const diagnose::Diagnosis diagnosis =
      diagnosis_of({4, 30, [](Gpu& gpu, int index, int) { gpu.pcie_lanes = index == 2 ? 8 : 16; }});
  ASSERT_EQ(sign_of(diagnosis), "below-peers");
  EXPECT_EQ(gpus_label(diagnosis.findings[0].gpus), "GPU 2");
}

TEST(PcieLink, ThatIsFullLimitsTheJob) {
  EXPECT_EQ(sign_of(diagnosis_of({1, 30,
                                  [](Gpu& gpu, int, int) {
                                    gpu.pcie_generation = 3;
                                    gpu.pcie_lanes = 8;
                                    gpu.pcie_gb_per_second = 5.5;
                                  }})),
            "limits-job");
}

}  // namespace
}  // namespace gpuwhy
