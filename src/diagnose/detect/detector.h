#pragma once

#include <memory>
#include <vector>

#include "diagnose/window/run.h"
#include "model/finding.h"

namespace gpuwhy::diagnose {

// The engine's second stage. Each GPU has its own instance of every detector. They read no clock and do no I/O.
class Detector {
 public:
  virtual ~Detector() = default;

  // `all` has the other GPUs over the same seconds.
  virtual void observe(const GpuWindow& window, const Window& all) = 0;

  // Whether it may also be given windows of a minute, from summaries. For the others, what they found in the full
  // detail is kept with the summaries.
  virtual bool reads_summaries() const { return false; }

  // May be called at any time, and more than once.
  virtual void report(const GpuRun& gpu, const Run& run, Findings& findings) const = 0;
};

std::vector<std::unique_ptr<Detector>> make_detectors();

// The findings that need no more than the run's totals and events.
void report_on_run(const Run& run, Findings& findings);

}  // namespace gpuwhy::diagnose
