#include "base/text.h"
#include "diagnose/detect/detectors.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {
namespace {

using namespace threshold;

constexpr std::array kLinkMetrics{Metric::PcieWidth, Metric::PcieGeneration, Metric::PcieReplays,
                                  Metric::NvlinkLinksActive, Metric::NvlinkErrors};

// Only under load: a link slows down at idle to save power.
class LinkDegradedDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& /*all*/) override {
    const auto is_read = [&](Metric metric) { return window.metrics.has(metric); };
    links_are_read_ = links_are_read_ || std::ranges::any_of(kLinkMetrics, is_read);
    if (links_are_read_ && at_least(window.mean(Metric::Utilization), kLinkLoad)) loaded_.merge(window);
  }

  void report(const GpuRun& gpu, const Run& /*run*/, Findings& findings) const override {
    if (loaded_.seconds < kLinkSeconds && !(gpu.is_snapshot() && !loaded_.empty())) return;
    report_pcie(gpu, findings);
    report_nvlink(findings);
  }

 private:
  std::optional<double> best(Metric metric) const { return loaded_.metrics.max(metric); }

  void report_pcie(const GpuRun& gpu, Findings& findings) const {
    const auto lanes = ratio(best(Metric::PcieWidth), best(Metric::PcieWidthMax));
    const double generations_short = best(Metric::PcieGeneration) && best(Metric::PcieGenerationMax)
                                         ? *best(Metric::PcieGenerationMax) - *best(Metric::PcieGeneration)
                                         : 0;
    const double speed = std::min(lanes.value_or(1), 1.0) / std::exp2(std::max(generations_short, 0.0));
    const auto replays = loaded_.mean(Metric::PcieReplays);
    // The GB10's GPU is not on PCIe, and reports a made-up link.
    if ((speed >= 1 && !at_least(replays, kLinkErrorRate)) || contains(gpu.gpu().name, "GB10")) return;
    // Desktops and laptops often wire half of the lanes on purpose.
    const bool by_design = contains_any(gpu.gpu().name, {"GeForce", "Radeon", "Arc"}) && speed >= 0.5 &&
                           !at_least(replays, kLinkErrorRate) &&
                           !at_least(ratio(pcie_rate(loaded_), pcie_capacity(loaded_)), 0.25);
    Finding finding = finding_about(loaded_, FindingId::LinkDegraded, by_design ? Severity::Info : Severity::Warning,
                                    gpu.is_snapshot() ? Confidence::Medium : Confidence::High);
    finding.cause = Cause::PcieLink;
    finding.summary = speed < 1
                          ? sprint("Under load, the PCIe link runs at {} of the speed it could have.", percent(speed))
                          : "The PCIe link keeps having to resend.";
    if (below(lanes, 1))
      finding.evidence.push_back(
          sprint("It uses {:.0f} of {:.0f} lanes.", *best(Metric::PcieWidth), *best(Metric::PcieWidthMax)));
    if (generations_short > 0)
      finding.evidence.push_back(sprint("It stays at generation {:.0f} of {:.0f}.", *best(Metric::PcieGeneration),
                                        *best(Metric::PcieGenerationMax)));
    if (at_least(replays, kLinkErrorRate))
      finding.evidence.push_back(sprint("It replays {} packets a second.", human_number(*replays)));
    if (const auto rate = pcie_rate(loaded_))
      finding.evidence.push_back(sprint("The job moves {} over it.", human_rate(*rate)));
    finding.advice = {
        "If the slot is not wired that way, have the card and its riser reseated, and the slot's setting in the "
        "firmware checked."};
    findings.push_back(std::move(finding));
  }

  void report_nvlink(Findings& findings) const {
    const auto active = loaded_.metrics.last(Metric::NvlinkLinksActive);
    // A card has only as many up as it has bridges. On a board of SXM modules, all should be.
    const bool bridged = contains_any(loaded_.gpu->name, {"PCIe", "PCIE", "NVL", "RTX", "A40", "A30"});
    const bool some_down = active > 0.0 && active < best(bridged ? Metric::NvlinkLinksActive : Metric::NvlinkLinks);
    const auto errors = loaded_.mean(Metric::NvlinkErrors);
    if (!some_down && !at_least(errors, kLinkErrorRate)) return;
    Finding finding = finding_about(loaded_, FindingId::LinkDegraded, Severity::Warning, Confidence::Medium);
    finding.cause = Cause::NvlinkLink;
    finding.summary =
        some_down ? sprint("Only {:.0f} of its {:.0f} NVLink links are up.", *active, *best(Metric::NvlinkLinks))
                  : "Its NVLink links keep having errors.";
    finding.evidence = {at_least(errors, kLinkErrorRate)
                            ? sprint("They have {} errors a second.", human_number(*errors))
                            : "Collectives run at the pace of the slowest GPU's links."};
    finding.advice = {
        "See which: nvidia-smi nvlink --status. Unless a bridge is meant to be missing, look for Xid 74 in the kernel "
        "log and reset the GPU."};
    findings.push_back(std::move(finding));
  }

  bool links_are_read_ = false;
  GpuWindow loaded_;
};

}  // namespace

std::unique_ptr<Detector> make_link_degraded_detector() { return std::make_unique<LinkDegradedDetector>(); }

}  // namespace gpuwhy::diagnose
