#pragma once

#include "diagnose/detect/detector.h"
#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {

// For the findings that say that one state takes most of a run. `describe` gets the windows that were in it.
template <State kState, Finding (*describe)(const GpuWindow& in_state)>
class DominantStateDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& /*all*/) override {
    if (window.state() == kState) in_state_.merge(window);
  }

  void report(const GpuRun& gpu, const Run& /*run*/, Findings& findings) const override {
    if (in_state_.seconds < threshold::kShortestRun || gpu.active.share(kState) < kDominantShare) return;
    findings.push_back(describe(in_state_));
  }

 private:
  static constexpr double kDominantShare = 0.50;  // so that only one state can have it

  GpuWindow in_state_;
};

}  // namespace gpuwhy::diagnose
