#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/window.h"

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

struct Slowdown {
  bool by_tensor_rate = false;  // otherwise by busy time
  double speed_ratio = 1;       // against the usual
  double activity = 0;          // of the tensor pipes, or else the utilization
  double usual_activity = 0;
  size_t earlier_stretches = 0;
};

// Nothing unless `pace` is slower than `earlier` ones of its workload allow.
std::optional<Slowdown> slowdown_of(const Pace& pace, std::span<const Pace> earlier);

struct StretchWithBaseline {
  Stretch stretch;
  std::vector<Pace> earlier;
};

// Where each workload's usual pace is kept. No call waits for a disk, so the answers come later.
class BaselineStore {
 public:
  virtual ~BaselineStore() = default;

  virtual Duration stretch_length() const = 0;

  // Asks for the earlier stretches of its workload. The store may then learn this one.
  virtual void submit(Stretch stretch) = 0;

  // In the order of asking.
  virtual std::vector<StretchWithBaseline> take_answers() = 0;
};

}  // namespace gpuwhy::diagnose
