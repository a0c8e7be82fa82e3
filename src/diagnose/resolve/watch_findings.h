#pragma once

#include <optional>

#include "diagnose/detect/detector.h"
#include "diagnose/resolve/current_findings.h"

namespace gpuwhy::diagnose {

// What is wrong now, for a watcher that stays for weeks: the current findings, and those whose horizon is Watch.
class WatchFindings {
 public:
  // `also` gets the same windows as the detectors.
  explicit WatchFindings(Windower::Sink also);
  WatchFindings(const WatchFindings&) = delete;
  WatchFindings& operator=(const WatchFindings&) = delete;

  // Null turns them off. Otherwise `baselines` must last until the next call.
  void use_baselines(BaselineStore* baselines) { baselines_ = baselines; }

  void add(const Sample& sample);

  // Forgets what the GPUs did and their faults, as after a reset. How long each job has worked is still known.
  void restart();

  // The most severe first.
  Findings shown() const;

  // `shown` is what shown() gave.
  Assessment assessment(const Findings& shown) const;

 private:
  Windower::Sink sink_;
  std::optional<CurrentFindings> current_;
  std::vector<std::unique_ptr<WatchDetector>> detectors_ = make_each(all_detectors().of_a_watch);
  BaselineStore* baselines_ = nullptr;
  Time now_;
};

}  // namespace gpuwhy::diagnose
