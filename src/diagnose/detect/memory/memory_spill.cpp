#include "diagnose/detect/common_facts.h"
#include "diagnose/detect/detector.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/state.h"
#include "model/gpu_models.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kFull = 0.95;          // of the total; Windows begins to move memory out before the last byte is taken
constexpr double kGrown = 1.005;        // times what was in use at full speed
constexpr double kCollapsed = 0.55;     // of the power at full speed
constexpr double kWorkingPower = 0.5;   // of the limit
constexpr double kFullClock = 0.7;      // a lower clock accounts for the power
constexpr double kSpillPcieRate = 2e9;  // bytes a second
constexpr double kShortestSpill = 10;   // seconds

// Memory-busy. Decoding draws little power too, but keeps the GPU's own memory busy.
constexpr double kOwnMemoryAtWork = 0.25;

// Windows and WSL do it unasked, and neither shows the job's processes. On Linux it takes managed memory, and then the
// traffic shows. Elsewhere a full GPU that spins is waiting for a peer that ran out.
bool may_spill(const GpuWindow& window, const Window& all) {
  if (at_least(pcie_rate(window), kSpillPcieRate)) return true;
  const auto is_a_spinning_peer = [&](size_t position) {
    return &all.gpus[position] != &window && all.gpus[position].state() == State::Spinning;
  };
  return !pcie_rate(window) && !window.coverage().has(Evidence::Host) && !window.scraped &&
         is_desktop_or_laptop_product(window.gpu->name) &&
         std::ranges::none_of(all.positions_on(window.gpu->host), is_a_spinning_peer);
}

class MemorySpillDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& all) override {
    // The next job is not held to this one's power.
    if (window.state() == State::Idle && spilling_.empty()) working_watts_ = working_bytes_ = 0;
    const auto used = window.mean(Metric::MemoryUsed);
    const auto watts = window.mean(Metric::Power);
    if (!used || !watts || !at_least(window.mean(Metric::Utilization), threshold::kFullyBusy)) return;
    const bool is_full = at_least(ratio(used, window.mean(Metric::MemoryTotal)), kFull);
    // A framework that takes all the memory at its start also has light spells, but its memory does not grow into them.
    const bool has_collapsed = *watts < kCollapsed * working_watts_ && *used >= kGrown * working_bytes_;
    const bool never_worked = working_watts_ == 0 && window.state() == State::Spinning;
    if (is_full && (has_collapsed || never_worked) && may_spill(window, all) &&
        !below(share_of_full_clock(window), kFullClock) &&
        !at_least(window.mean(Metric::MemoryBusy), kOwnMemoryAtWork)) {
      spilling_.merge(window);
    } else if ((*watts > working_watts_ || (!is_full && *used != working_bytes_)) &&
               at_least(share_of_full_power(window), kWorkingPower) && !has_impossible_power(window)) {
      if (working_watts_ == 0 || !is_full) working_bytes_ = *used;
      working_watts_ = std::max(working_watts_, *watts);
    }
  }

  void report(const GpuRun& gpu, const Run& /*run*/, Findings& findings) const override {
    if (spilling_.seconds < kShortestSpill || spilling_.ticks < threshold::kFewestReadings) return;
    const bool saw_the_fall = working_watts_ > 0;

    Finding finding = finding_about(spilling_, FindingId::MemorySpill, Severity::Warning,
                                    saw_the_fall ? Confidence::Medium : Confidence::Low);
    finding.facts = {{Fact::Seconds, spilling_.seconds},
                     {Fact::Since, spilling_.start},
                     {Fact::MemoryUsed, spilling_.metrics.max(Metric::MemoryUsed)},
                     {Fact::MemoryTotal, gpu.whole.metrics.max(Metric::MemoryTotal)},
                     {Fact::Utilization, spilling_.mean(Metric::Utilization)},
                     {Fact::Traffic, pcie_rate(spilling_)}};
    add_power_facts(finding.facts, spilling_);
    if (saw_the_fall) finding.facts.set(Fact::WorkingPower, working_watts_);
    finding.seconds_lost = spilling_.seconds * (1 - ratio(spilling_.mean(Metric::Power), working_watts_).value_or(0));
    findings.push_back(std::move(finding));
  }

 private:
  GpuWindow spilling_;
  double working_watts_ = 0;  // the most
  double working_bytes_ = 0;  // in use then, before the memory was full if it ever was not
};

}  // namespace

template <>
Detectors detectors_of<FindingId::MemorySpill>() {
  return {.of_each_gpu = {make<MemorySpillDetector>}};
}

}  // namespace gpuwhy::diagnose
