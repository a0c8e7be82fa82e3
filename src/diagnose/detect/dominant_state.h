#pragma once

#include "diagnose/detect/detector.h"
#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {

// For the findings that say that one state takes most of a run. `describe` gets the windows that were in it.
class DominantStateDetector final : public Detector {
 public:
  using Describe = Finding (*)(const GpuWindow& in_state);

  DominantStateDetector(State state, Describe describe) : state_(state), describe_(describe) {}

  void observe(const GpuWindow& window, const Window& /*all*/) override {
    if (window.state() == state_) in_state_.merge(window);
  }

  void report(const GpuRun& gpu, const Run& /*run*/, Findings& findings) const override {
    if (in_state_.seconds < threshold::kShortestRun || gpu.active.share(state_) < threshold::kDominantShare) return;
    findings.push_back(describe_(in_state_));
  }

 private:
  State state_;
  Describe describe_;
  GpuWindow in_state_;
};

}  // namespace gpuwhy::diagnose
