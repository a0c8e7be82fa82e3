// `cooling-degraded` with no tachometer to go by: one GPU is far hotter, watt for watt, than every other of its kind.

#include "diagnose/detect/cooling/cooling.h"
#include "diagnose/detect/detector.h"
#include "diagnose/detect/episodes.h"
#include "model/hardware/sensor.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kHeatSuspicion = 4;     // seconds,
constexpr double kMostOfTheWatch = 0.8;  // and this share of a watch that is too short to be sure

// In °C, but for the shares, counts and times.
constexpr double kUsualInlet = 25;      // where no BMC tells it
constexpr double kWarmCore = 75;        // a cooler GPU loses nothing, however its peers do
constexpr double kHotterPerWatt = 15;   // than the worst peer would be at the same power
constexpr double kHotterOutright = 10;  // than every peer is
constexpr double kLikePower = 0.75;     // a peer that draws less than this share is no measure
constexpr int kFewestThermalPeers = 3;  // so that one of them shares its row
constexpr double kHeatSettles = 120;    // a heat sink warms up within a minute or two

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
  for (const size_t position : all.positions_on(gpu.gpu->host)) {
    const GpuWindow& peer = all.gpus[position];
    if (&peer == &gpu || peer.gpu->kind != EntityKind::Gpu || peer.gpu->name != gpu.gpu->name) continue;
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
    if (!settled && hot.seconds < std::max(kHeatSuspicion, kMostOfTheWatch * gpu.whole.seconds)) return;
    Finding finding = finding_about(hot, Cause::HotterThanPeers, settled ? Severity::Warning : Severity::Info,
                                    settled ? Confidence::Medium : Confidence::Low);
    finding.suspected = !settled;
    finding.facts = {{Fact::Temperature, hot.mean(Metric::Temperature)},
                     {Fact::Power, hot.mean(Metric::Power)},
                     {Fact::PeerTemperature, peer_.mean(Metric::Temperature)},
                     {Fact::PeerPower, peer_.mean(Metric::Power)}};
    findings.push_back(std::move(finding));
  }

 private:
  Episodes episodes_;
  StatSet<Metric> peer_;
};

}  // namespace

std::unique_ptr<Detector> make_hotter_than_peers_detector() { return std::make_unique<HotterThanPeersDetector>(); }

}  // namespace gpuwhy::diagnose
