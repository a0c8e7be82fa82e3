#include "collect/nvidia/traffic_reader.h"

#include "base/units.h"

namespace gpuwhy::collect::nvml {

void TrafficReader::read(Handle& gpu, Observation& observation, const os::Clock& clock, bool may_block) {
  const bool needs_pcie = !observation.value(Metric::PcieRx);
  const bool needs_nvlink = !observation.value(Metric::NvlinkRx);
  if (!needs_pcie && !needs_nvlink) return;

  std::array<FieldValue, 4> counters{
      {{kNvlinkTxKib, kAllLinks}, {kNvlinkRxKib, kAllLinks}, {kPcieTxBytes}, {kPcieRxBytes}}};
  gpu.read_fields(counters);
  const Time now = clock.now();
  const Duration span = now - previous_at_.value_or(now);
  const auto add_rate = [&](Metric metric, size_t slot, double scale) {
    const Measured total = measured(counters[slot], scale);
    const Measured before = measured(previous_[slot], scale);
    if (total && (span <= 0s || !before || *total < *before)) {
      observation.add_absent(metric, Absence::Stale, now);
    } else {
      add(observation, metric, total.map([&](double bytes) { return (bytes - *before) / to_seconds(span); }), now,
          span);
    }
  };
  if (needs_nvlink) {
    add_rate(Metric::NvlinkTx, 0, kKiB);
    add_rate(Metric::NvlinkRx, 1, kKiB);
  }
  // The PCIe counters may wrap at 32 bits, several times a second under load. A larger value proves that they do not.
  const bool counters_are_wide =
      std::max(measured(counters[2]).value_or(0), measured(counters[3]).value_or(0)) > 0x1p32;
  if (needs_pcie && counters_are_wide) {
    add_rate(Metric::PcieTx, 2, 1);
    add_rate(Metric::PcieRx, 3, 1);
  } else if (needs_pcie) {
    read_pcie_by_blocking(gpu, observation, clock, may_block);
  }
  previous_ = counters;
  previous_at_ = now;
}

void TrafficReader::read_pcie_by_blocking(Handle& gpu, Observation& observation, const os::Clock& clock,
                                          bool may_block) {
  for (const auto& [metric, direction] : {std::pair{Metric::PcieTx, kPcieTx}, {Metric::PcieRx, kPcieRx}}) {
    const Measured rate = may_block ? gpu.number(kKiB, gpu.api.pcie_throughput, direction) : absent(pcie_absence_);
    if (may_block) pcie_absence_ = rate ? Absence::Stale : rate.error();
    add(observation, metric, rate, clock.now(), 20ms);
  }
}

}  // namespace gpuwhy::collect::nvml
