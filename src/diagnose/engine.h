#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/detect/detector.h"
#include "diagnose/resolve/kept_findings.h"
#include "diagnose/resolve/summarize.h"
#include "diagnose/window/windower.h"

namespace gpuwhy::diagnose {

// Samples in, diagnosis out, in bounded memory. It does no I/O and reads no clock, so a replay gives the live verdict.
class Engine {
 public:
  explicit Engine(TimeBase time_base, Assumptions assumptions = {}) : assumptions_(std::move(assumptions)) {
    totals_.time_base = time_base;
  }

  void add(const Sample& sample);

  // From the windows that are complete. It changes nothing, so looking does not alter the final verdict.
  Diagnosis so_far() const;

  // Takes in the last, short window too.
  Diagnosis finish();

  // A new one that knows only the events so far.
  Engine successor() const;

  // `watcher` sees each window just before it is taken in, and may call so_far() and forget().
  void watch(Windower::Sink watcher) { watcher_ = std::move(watcher); }

  // Ends the window being filled, however short.
  void end_window();

  // From here on, the GPU is judged as if it had just appeared.
  void forget(const std::string& gpu_id);

 private:
  struct Gpu {
    GpuRunBuilder run;
    std::vector<std::unique_ptr<Detector>> detectors = make_detectors();
    bool has_windows = false;

    // Once there has been a summary: the run without those, and the findings that came with them.
    std::optional<GpuRunBuilder> in_detail;
    bool has_detail = false;
    FindingTally kept;

    // Once a summary has said that it is judged already.
    std::optional<std::vector<KeptFinding>> judged;
  };

  void take_in(const Observation& device, const Sample& sample, Gpu& gpu);
  void observe(const Window& window);
  Run build_run(bool only_detail) const;

  Assumptions assumptions_;
  Windower windower_;
  Windower::Sink watcher_;
  std::map<std::string, Gpu> gpus_;
  EntityLookup<Gpu> in_sample_;
  EntityLookup<Gpu> in_window_;
  Run totals_;  // all but its GPUs
  bool started_ = false;
  double summarized_seconds_ = 0;
  bool has_summaries_ = false;
};

}  // namespace gpuwhy::diagnose
