#include "base/text.h"
#include "diagnose/detect/detector.h"
#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kLinkLoad = 0.50;
constexpr double kLinkSeconds = 5.5;   // the link is read every 5 s, and may have been read at idle
constexpr double kLinkErrorRate = 10;  // a second; a sound link has a few in a day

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
    Finding finding = finding_about(loaded_, Cause::PcieLink, by_design ? Severity::Info : Severity::Warning,
                                    gpu.is_snapshot() ? Confidence::Medium : Confidence::High);
    Facts& facts = finding.facts;
    facts = {{Fact::LinkSpeed, speed}, {Fact::Traffic, pcie_rate(loaded_)}};
    if (below(lanes, 1))
      facts.set({{Fact::Lanes, best(Metric::PcieWidth)}, {Fact::MaxLanes, best(Metric::PcieWidthMax)}});
    if (generations_short > 0)
      facts.set(
          {{Fact::Generation, best(Metric::PcieGeneration)}, {Fact::MaxGeneration, best(Metric::PcieGenerationMax)}});
    if (at_least(replays, kLinkErrorRate)) facts.set(Fact::LinkErrors, replays);
    findings.push_back(std::move(finding));
  }

  void report_nvlink(Findings& findings) const {
    const auto active = loaded_.metrics.last(Metric::NvlinkLinksActive);
    // A card has only as many up as it has bridges. On a board of SXM modules, all should be.
    const bool bridged = contains_any(loaded_.gpu->name, {"PCIe", "PCIE", "NVL", "RTX", "A40", "A30"});
    const bool some_down = active > 0.0 && active < best(bridged ? Metric::NvlinkLinksActive : Metric::NvlinkLinks);
    const auto errors = loaded_.mean(Metric::NvlinkErrors);
    if (!some_down && !at_least(errors, kLinkErrorRate)) return;
    Finding finding = finding_about(loaded_, Cause::NvlinkLink, Severity::Warning, Confidence::Medium);
    if (some_down) finding.facts = {{Fact::LinksUp, active}, {Fact::Links, best(Metric::NvlinkLinks)}};
    if (at_least(errors, kLinkErrorRate)) finding.facts.set(Fact::LinkErrors, errors);
    findings.push_back(std::move(finding));
  }

  bool links_are_read_ = false;
  GpuWindow loaded_;
};

}  // namespace

template <>
Detectors detectors_of<FindingId::LinkDegraded>() {
  return {.of_each_gpu = {make<LinkDegradedDetector>}};
}

}  // namespace gpuwhy::diagnose
