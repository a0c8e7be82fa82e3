#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/window/gpu_runs.h"
#include "diagnose/window/phase_timeline.h"
#include "model/stats.h"

namespace gpuwhy::diagnose {

struct JobPhase {
  std::string name;
  double seconds = 0;
  std::optional<double> utilization;  // absent if its stretches are too short for the GPUs' readings to tell
};

// The time and the utilization of each phase that the job has marked.
class JobPhases {
 public:
  void add(const Sample& sample);

  // The longest first. Utilization is the mean over those of `gpus` that did any work.
  std::vector<JobPhase> over(const GpuRuns& gpus) const;

 private:
  struct Totals {
    double seconds = 0;
    std::map<std::string, Stat> utilization;  // by GPU; of the readings that lie wholly within the phase
  };

  void add_utilization(const Observation& gpu, const Sample& sample);

  PhaseTimeline timeline_;
  std::map<std::string, Totals, std::less<>> phases_;
};

}  // namespace gpuwhy::diagnose
