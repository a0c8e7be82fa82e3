// `cooling-degraded` with no tachometer to go by: one GPU is far hotter, watt for watt, than every other of its kind.

#include "base/units.h"
#include "diagnose/detect/cooling/cooling.h"
#include "diagnose/detect/detectors.h"
#include "diagnose/detect/episodes.h"
#include "diagnose/thresholds.h"
#include "model/sensor.h"

namespace gpuwhy::diagnose {
namespace {

using namespace threshold;

std::optional<double> inlet_celsius(const Window& all, const std::string& host) {
  std::optional<double> warmest;
  for (const GpuWindow& sensor : all.sensors) {
    if (sensor.gpu->host == host && role_of(*sensor.gpu) == SensorRole::Inlet)
      warmest = larger(warmest, sensor.mean(Metric::SensorTemperature));
  }
  return warmest;
}

// The peer that is cooled worst, if this GPU is far worse still. In an air-cooled box the rear row breathes the front
// row's exhaust and runs up to 20 °C hotter, so the median is no measure, and every peer must be at work: the idle
// one may be the one that shares this GPU's air.
const GpuWindow* worst_peer_if_far_better(const GpuWindow& gpu, const Window& all) {
  const auto celsius = gpu.mean(Metric::Temperature);
  const auto watts = gpu.mean(Metric::Power);
  if (gpu.gpu->kind != EntityKind::Gpu || !at_least(celsius, kWarmCore) || !(watts > 0.0) || !is_under_load(gpu))
    return nullptr;
  if (!below(all.across_gpus.min(Metric::Temperature), *celsius - kHotterOutright)) return nullptr;
  const double inlet = inlet_celsius(all, gpu.gpu->host).value_or(kUsualInlet);
  const GpuWindow* worst = nullptr;
  double expected = 0;  // of that peer, at this GPU's power
  int peers = 0;
  for (const GpuWindow& peer : all.gpus) {
    if (&peer == &gpu || peer.gpu->kind != EntityKind::Gpu || peer.gpu->host != gpu.gpu->host ||
        peer.gpu->name != gpu.gpu->name)
      continue;
    const auto peer_celsius = peer.mean(Metric::Temperature);
    const auto peer_watts = peer.mean(Metric::Power);
    if (!below(peer_celsius, *celsius - kHotterOutright) || !at_least(peer_watts, kLikePower * *watts)) return nullptr;
    ++peers;
    const double at_this_power = inlet + (*peer_celsius - inlet) * *watts / *peer_watts;
    if (worst != nullptr && at_this_power <= expected) continue;
    worst = &peer;
    expected = at_this_power;
  }
  return peers >= kFewestThermalPeers && *celsius - expected >= kHotterPerWatt ? worst : nullptr;
}

class HotterThanPeersDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& all) override {
    const GpuWindow* peer = worst_peer_if_far_better(window, all);
    episodes_.observe(window, peer != nullptr);
    if (peer == nullptr) return;
    peer_.add(Metric::Temperature, peer->mean(Metric::Temperature).value_or(0), window.seconds);
    peer_.add(Metric::Power, peer->mean(Metric::Power).value_or(0), window.seconds);
  }

  void report(const GpuRun& gpu, const Run& /*run*/, Findings& findings) const override {
    const GpuWindow hot = episodes_.sum().longest;
    const bool settled = hot.seconds >= kHeatSettles;
    if (!settled && hot.seconds < std::max(kSuspicion, kFullyBusy * gpu.whole.seconds)) return;
    Finding finding = finding_about(hot, FindingId::CoolingDegraded, settled ? Severity::Warning : Severity::Info,
                                    settled ? Confidence::Medium : Confidence::Low);
    finding.cause = Cause::HotterThanPeers;
    finding.suspected = !settled;
    finding.summary = sprint("{} worse than its neighbours: it runs far hotter for its power.",
                             settled ? "Cooled" : "Perhaps cooled");
    finding.evidence = {sprint("It is at {:.0f} °C at {:.0f} W, and the next worst at {:.0f} °C at {:.0f} W.",
                               hot.mean(Metric::Temperature).value_or(0), hot.mean(Metric::Power).value_or(0),
                               peer_.mean(Metric::Temperature).value_or(0), peer_.mean(Metric::Power).value_or(0))};
    finding.advice = {"Have its fan, its air path or coolant flow, and the seating of its heat sink checked."};
    if (!settled)
      finding.advice.emplace_back("Watch with --for 3m to be sure: its neighbours may still be warming up.");
    findings.push_back(std::move(finding));
  }

 private:
  Episodes episodes_;
  StatSet<Metric> peer_;
};

}  // namespace

std::unique_ptr<Detector> make_hotter_than_peers_detector() { return std::make_unique<HotterThanPeersDetector>(); }

}  // namespace gpuwhy::diagnose
