#include "diagnose/detect/detectors.h"
#include "diagnose/detect/dominant_state.h"
#include "diagnose/phrases.h"
#include "diagnose/vendor_advice.h"
#include "diagnose/window/state.h"

namespace gpuwhy::diagnose {
namespace {

Finding describe(const GpuWindow& window) {
  const bool over_nvlink =
      at_least(nvlink_rate(window), threshold::kTransferNvlinkRate) && nvlink_rate(window) > pcie_rate(window);
  const auto sm = window.mean(Metric::SmActive);
  Finding finding = finding_about(window, FindingId::TransferBound, Severity::Warning, sm ? Confidence::High : Confidence::Low);
  finding.cause = over_nvlink ? Cause::NvlinkTraffic : Cause::PcieTraffic;
  const double rate = (over_nvlink ? nvlink_rate(window) : pcie_rate(window)).value_or(0);
  finding.summary =
      sprint("Busy moving data, not computing: {} over {}.", human_rate(rate), over_nvlink ? "NVLink" : "PCIe");
  if (const auto share = ratio(rate, pcie_capacity(window)); share && !over_nvlink) {
    finding.evidence.push_back(sprint("That is {} the GPU, and {} of the link's raw rate.",
                                      window.mean(Metric::PcieRx) >= window.mean(Metric::PcieTx) ? "to" : "from",
                                      percent(*share)));
  }
  finding.evidence.push_back(sm ? sprint("Activity: {}.", activity_phrase(window)) : kCountersWouldSettle);
  if (sm) finding.seconds_lost = window.seconds * std::max(0.0, window.mean(Metric::Utilization).value_or(0) - *sm);
  finding.advice = {over_nvlink ? "Communicate less for each step: a larger batch or gradient accumulation, bf16 "
                                  "gradients, or less tensor parallelism."
                                : "Keep tensors on the GPU, send data in its smallest form (uint8, not float), and "
                                  "copy from pinned memory with non_blocking=True.",
                    sprint("To see the copies: {}", command_to_list_kernels(*window.gpu))};
  return finding;
}

}  // namespace

std::unique_ptr<Detector> make_transfer_bound_detector() {
  return std::make_unique<DominantStateDetector>(State::TransferBound, describe);
}

}  // namespace gpuwhy::diagnose
