#include "diagnose/detect/common_facts.h"
#include "diagnose/detect/detector.h"
#include "diagnose/detect/kernels/dominant_state.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {
namespace {

Finding describe_transfer_bound(const GpuWindow& window) {
  const bool over_nvlink =
      at_least(nvlink_rate(window), threshold::kTransferNvlinkRate) && nvlink_rate(window) > pcie_rate(window);
  const auto sm = window.mean(Metric::SmActive);
  Finding finding =
      finding_about(window, FindingId::TransferBound, Severity::Warning, sm ? Confidence::High : Confidence::Low);
  finding.cause = over_nvlink ? Cause::NvlinkTraffic : Cause::PcieTraffic;
  const double rate = (over_nvlink ? nvlink_rate(window) : pcie_rate(window)).value_or(0);
  finding.facts.set(Fact::Traffic, rate);
  if (!over_nvlink) {
    finding.facts.set({{Fact::LinkShare, ratio(rate, pcie_capacity(window))},
                       {Fact::Direction, window.mean(Metric::PcieRx) >= window.mean(Metric::PcieTx) ? "to" : "from"}});
  }
  add_activity_facts(finding.facts, window);
  if (sm) finding.seconds_lost = window.seconds * std::max(0.0, window.mean(Metric::Utilization).value_or(0) - *sm);
  return finding;
}

}  // namespace

template <>
Detectors detectors_of<FindingId::TransferBound>() {
  return {.of_each_gpu = {make<DominantStateDetector<State::TransferBound, describe_transfer_bound>>}};
}

}  // namespace gpuwhy::diagnose
