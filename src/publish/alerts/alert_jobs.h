#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnose/window/status.h"

namespace gpuwhy::publish {

// A job that an alert is about. What is not known is empty.
struct AlertJob {
  std::string user;
  std::string owner;  // "slurm 4711.0" or "pod ml/train-0"
  std::optional<int> pid;
  std::string command;  // of that process, masked

  // "user ann, slurm 4711.0, PID 7: python train.py"
  std::string text() const;

  bool operator==(const AlertJob&) const = default;
};

// One entry for each job on these GPUs, up to a limit. The process that a finding blames comes first, and stands alone
// for the GPUs that it is on, so that its neighbours are not blamed with it.
std::vector<AlertJob> jobs_on(const std::vector<const diagnose::GpuStatus*>& gpus, std::optional<double> blamed_pid);

}  // namespace gpuwhy::publish
