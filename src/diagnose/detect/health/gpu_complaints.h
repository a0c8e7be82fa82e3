#pragma once

#include "diagnose/detect/detector.h"

namespace gpuwhy::diagnose {

// The part of `gpu-fault` that comes from what a GPU says of its own state.
class ComplaintDetector final : public Detector {
 public:
  void observe(const GpuWindow& window, const Window& all) override;
  void report(const GpuRun& gpu, const Run& run, Findings& findings) const override;

 private:
  GpuWindow erring_;  // while it gave errors in place of readings
};

}  // namespace gpuwhy::diagnose
