#include "ingest/open_log.h"
#include "model/faults/fault.h"
#include "support.h"

namespace gpuwhy {
namespace {

const std::string kOffBus =
    "NVRM: Xid (PCI:0000:91:00): 79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus.";

diagnose::Diagnosis of_log(const std::string& text) {
  return diagnosis_of(*ingest::open_log(os::Input::from_bytes("log", text), {}).value());
}

std::string xid(int second, int code, std::string_view rest = "pid=7, name=train, Ch 8") {
  return sprint("[{}.000000] NVRM: Xid (PCI:0000:91:00): {}, {}\n", second, code, rest);
}

bool says(const Finding& finding, std::string_view words) {
  return contains(view::wording_of(finding).summary + join(view::wording_of(finding).evidence, " ") +
                      join(view::wording_of(finding).advice, " "),
                  words);
}

TEST(KernelLog, EveryWayOfSavingItGivesTheFault) {
  struct Case {
    std::string prefix;
    std::string when;
    std::string host;
  };
  for (const auto& [prefix, when, host] : std::vector<Case>{
           {"", "line 1"},
           {"[  812.500000] ", "812.500 s after boot"},
           {"<4>[  812.500000] ", "812.500 s after boot"},
           {"> `[  812.500000] [ T77] ", "812.500 s after boot"},
           {"\x1b[32m[\xC2\xA0 812.500000] \x1b[0m", "812.500 s after boot"},
           {"4,977,812500000,-;", "812.500 s after boot"},
           {"n7: [  812.500000] ", "812.500 s after boot", "n7"},
           {"[  812.500000] n7 kernel: ", "812.500 s after boot", "n7"},
           {"[Sun Feb 23 16:24:18 2025] ", "2025-02-23 16:24:18"},
           {"kern  :warn  : 2025-02-23T17:24:18,283302+01:00 ", "2025-02-23 16:24:18 UTC"},
           {"2025-02-23T16:24:18+0000 n7 kernel: ", "2025-02-23 16:24:18 UTC", "n7"},
           {"Sun 2025-02-23 16:24:18 UTC n7 kernel: ", "2025-02-23 16:24:18 UTC", "n7"},
           {"1740327858.000000 n7 kernel: ", "2025-02-23 16:24:18 UTC", "n7"},
           {"/var/log/syslog.1:Feb  3 16:24:18 n7 kernel: [  812.500000] ", "Feb  3 16:24:18", "n7"},
           {"11月 16 11:33:45 n7 kernel: ", "11月 16 11:33:45", "n7"},
           {"déc. 16 11:33:45 n7 kernel: ", "déc. 16 11:33:45", "n7"},
       }) {
    const diagnose::Diagnosis diagnosis = of_log(prefix + kOffBus);
    ASSERT_EQ(verdict(diagnosis), "gpu-fault/bus") << prefix;
    const Finding& finding = diagnosis.findings.front();
    EXPECT_TRUE(says(finding, sprint("At {} the log", when))) << view::wording_of(finding).evidence.front();
    EXPECT_EQ(finding.gpus.at(0)->pci_address, "0000:91:00.0");
    EXPECT_EQ(finding.gpus.at(0)->host, host);
  }
  const std::string entry = R"({"__REALTIME_TIMESTAMP":"1740327858000000","_TRANSPORT":"kernel","MESSAGE":")";
  EXPECT_EQ(of_log(entry + kOffBus + "\"}\n").findings.at(0).start, Time{1740327858s});
}

TEST(KernelLog, MessagesGiveTheirCauses) {
  const std::string amd = "amdgpu 0000:0b:00.0: amdgpu: ";
  for (const auto& [line, expected] : std::vector<std::pair<std::string, std::string>>{
           {"NVRM: The NVIDIA GPU 0000:18:00.0\nNVRM: (PCI ID: 10de:2330) installed in this system has\n"
            "NVRM: fallen off the bus and is not responding to commands.",
            "gpu-fault/bus"},
           {"NVRM: Xid (0000:03:00): 31, Ch 00000001", "gpu-fault/application"},
           {"NVRM: Xid (PCI:0000:03:00): 9999, new", "gpu-fault/unknown"},
           {"NVRM: Xid (PCI:0000:03:00): 63, Row Remapper", "gpu-fault/memory(info)"},
           {"NVRM: Xid (PCI:0000:03:00): 45, pid=7, Ch 00000001", ""},
           {"NVRM: Xid (PCI:0000:03:00): 154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)",
            ""},
           {"nvidia-nvswitch3: SXid (PCI:0000:c1:00.0): 12028, Non-fatal, Link 46 egress", "gpu-fault/link(info)"},
           {amd + "ring sdma0 timeout, signaled seq=1, emitted seq=3", "gpu-fault/timeout"},
           {amd + "[gfxhub] page fault (src_id:0 ring:24 vmid:8 pasid:200)", "gpu-fault/application"},
           {amd + "2 uncorrectable hardware errors detected in umc block", "gpu-fault/memory"},
           {amd + "0 uncorrectable hardware errors detected in umc block", ""},
           {amd + " Process GPU reset(2) pid 7 thread x pid 7", ""},
           {amd + "GPU reset(2) failed", "gpu-fault/hardware"},
           {amd + "ring gfx_0.0.0 uses VM inv eng 0 on hub 0", ""},
           {"i915 0000:00:02.0: [drm] GPU HANG: ecode 9:1:85dffffb, in ffmpeg [812]", "gpu-fault/timeout"},
           {"r8169 0000:02:00.0 eth0: RTL8168h, XID 541, IRQ 130", ""},
       }) {
    EXPECT_EQ(verdict(of_log(sprint("[    5.000000] {}\n", line))), expected) << line;
  }
}

TEST(KernelLog, AnotherProgramQuotingAFaultIsNone) {
  EXPECT_EQ(verdict(of_log("Feb  3 16:24:18 n7 kernel: eth0: up\nFeb  3 16:24:19 n7 sudo[8]: " + kOffBus)), "");
}

TEST(KernelLog, HostsStayApart) {
  const diagnose::Diagnosis diagnosis =
      of_log(sprint("Feb  3 16:24:18 n7 kernel: {0}\nFeb  3 16:24:18 n8 kernel: {0}\n", kOffBus));
  ASSERT_EQ(diagnosis.findings.size(), 2);
  EXPECT_EQ(diagnosis.findings[0].gpus.at(0)->id, "n7/0000:91:00.0");
  EXPECT_EQ(diagnosis.findings[1].gpus.at(0)->id, "n8/0000:91:00.0");
}

TEST(KernelLog, DatesWithNoYearRunOverNewYear) {
  const Finding finding =
      of_log(sprint("Dec 31 23:59:00 n7 kernel: {0}\nJan  1 00:01:00 n7 kernel: {0}\n", kOffBus)).findings.at(0);
  EXPECT_EQ(finding.end - finding.start, 2min);
}

TEST(KernelLog, ALineInTwoSectionsCountsOnce) {
  const diagnose::Diagnosis diagnosis =
      of_log("Feb  3 16:24:18 n7 kernel: " + xid(900, 31) + "dmesg:\n" + xid(900, 31));
  ASSERT_EQ(verdict(diagnosis), "gpu-fault/application");
  EXPECT_FALSE(says(diagnosis.findings[0], "times"));
}

TEST(Faults, ConsequencesAreToldUnderTheirCause) {
  const diagnose::Diagnosis diagnosis = of_log(xid(100, 45) + xid(100, 48) + xid(101, 63) + xid(102, 31));
  ASSERT_EQ(verdict(diagnosis), "gpu-fault/memory");
  EXPECT_TRUE(contains(view::wording_of(diagnosis.findings[0]).summary, "Xid 48") &&
              says(diagnosis.findings[0], "Xid 31"));
}

TEST(Faults, AProgramIsDoubtedOnlyWhileTheGpuIsUnfit) {
  EXPECT_EQ(of_log(xid(1000, 62) + xid(5000, 31)).findings.at(1).confidence, Confidence::Low);
  const diagnose::Diagnosis rebooted = of_log(xid(1000, 62) + "[    0.000000] Linux version 6.8\n" + xid(5000, 31));
  EXPECT_TRUE(says(rebooted.findings.at(0), "does not appear in the log again"));
  EXPECT_EQ(rebooted.findings.at(1).confidence, Confidence::Medium);
}

TEST(Faults, TheLineDecidesWhetherALinkErrorIsFatal) {
  EXPECT_EQ(of_log(xid(9, 149, "NETIR Fatal XC0 i0 Link 08")).findings.at(0).severity, Severity::Critical);
  EXPECT_EQ(of_log(xid(9, 149, "NETIR Nonfatal XC0 i0 Link 08")).findings.at(0).severity, Severity::Warning);
}

// Ten minutes of a GPU whose counter starts at a million.
diagnose::Diagnosis of_counter(Metric counter, double per_second, const std::string& vendor = "nvidia") {
  diagnose::Engine engine(TimeBase::Utc);
  const EntityPtr gpu = share({.kind = EntityKind::Gpu, .id = "gpu", .index = 0, .vendor = vendor});
  for (int second = 0; second <= 600; second += 30) {
    Sample sample{Time{std::chrono::seconds{second}}, 30s};
    sample.observe(gpu).add(counter, 1e6 + per_second * second, sample.time);
    engine.add(sample);
  }
  return engine.finish();
}

TEST(Faults, CorrectedErrorsAreJudgedByRate) {
  EXPECT_EQ(verdict(of_counter(Metric::EccCorrected, 0.01)), "");
  EXPECT_EQ(verdict(of_counter(Metric::EccCorrected, 50)), "gpu-fault/memory");
}

TEST(Faults, UncorrectedErrorsAreCriticalOnlyWhenNewAndAdviceSuitsTheVendor) {
  const Finding old = of_counter(Metric::EccUncorrected, 0).findings.at(0);
  EXPECT_TRUE(old.severity == Severity::Warning && says(old, "nvidia-smi --gpu-reset"));
  const Finding fresh = of_counter(Metric::EccUncorrected, 0.01, "amd").findings.at(0);
  EXPECT_TRUE(fresh.severity == Severity::Critical && says(fresh, "amd-smi") && !says(fresh, "nvidia"));
}

}  // namespace
}  // namespace gpuwhy
