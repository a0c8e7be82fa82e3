#pragma once

#include <map>
#include <string>
#include <vector>

#include "diagnose/account/causes.h"
#include "diagnose/resolve/summarize.h"
#include "model/summary.h"

// A fleet is diagnosed one job at a time, since a GPU has many jobs in a day and none answers for another. Each
// diagnosis is split by GPU, which is also how recordings store it, and the parts are merged.
namespace gpuwhy::diagnose {

// One GPU's part of one job's diagnosis.
struct GpuDiagnosis {
  std::vector<KeptFinding> findings;
  std::vector<CauseShare> causes;
};

// By GPU id. `owned_seconds` has the job's time on each; where it shared a GPU, it bears only its share of a loss.
std::map<std::string, GpuDiagnosis> split_by_gpu(const Diagnosis& diagnosis, const JobKey& job,
                                                 const std::map<std::string, double>& owned_seconds);

// All jobs' findings by GPU id. A GPU that was diagnosed and has none has an empty entry.
using JobFindings = std::map<std::string, std::vector<KeptFinding>>;

// The findings of a whole fleet. `of_the_fleet` were made from `fleet`, without regard to jobs. On GPUs whose jobs were
// diagnosed, only its faults count: they belong to the GPU, and outlast a job.
Findings merge(const JobFindings& of_jobs, Findings of_the_fleet, const Run& fleet);

}  // namespace gpuwhy::diagnose
