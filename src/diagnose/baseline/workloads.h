#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/finding.h"

// Baselines for jobs that nobody has named, and that report no throughput.
namespace gpuwhy::diagnose {

// The same for every run of one command by one user: without what is likely to be a run's own, such as a date or a
// port.
std::string workload_name(const Entity& process);

// How hard a job's GPUs worked. Each figure is a mean over them.
struct Pace {
  double utilization = 0;
  std::optional<double> tensor_active;
  std::optional<double> clock;
};

// One job over one stretch of time.
struct Stretch {
  JobKey job;
  std::string workload;
  std::string hardware;
  std::vector<EntityPtr> gpus;
  Time start;
  Time end;
  Pace pace;
};

// Cuts each job's work into stretches, after its start-up.
class WorkloadWatch {
 public:
  // Returns the stretches that this window has completed.
  std::vector<Stretch> add(const Window& window, Duration length);

  bool is_running(const JobKey& job) const { return jobs_.contains(job); }

 private:
  struct Job {
    std::optional<Time> first_work;
    Time seen;
    Stretch stretch;
    StatSet<Metric> metrics;
    double seconds = 0;
  };

  std::map<JobKey, Job> jobs_;
};

// A `regression`, if the stretch is slower than `earlier` ones of its workload allow.
std::optional<Finding> slower_than_usual(const Stretch& stretch, std::span<const Pace> earlier);

}  // namespace gpuwhy::diagnose
