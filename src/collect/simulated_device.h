#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "model/sample.h"
#include "os/posix/descriptor.h"

namespace gpuwhy::collect {

inline constexpr const char* kSimulatedGpuVariable = "GPUWHY_SIMULATED_GPU";
inline constexpr std::string_view kSimulatedVendor = "simulated";

// The GPU of `run --simulate-gpu`. A job queues work by appending a line "PID TIME SECONDS" to a file: at that Unix
// time, that process queued so many seconds of work. As on one CUDA stream, work starts when the work before it ends.
// A process holds the GPU from its first line until it exits.
class SimulatedDevice {
 public:
  SimulatedDevice(const std::string& path, const std::string& host, std::string sysroot);

  // Adds the GPU, with its utilization over the sample's span, and its clients. `wall_time` is the Unix time at
  // sample.time.
  void read(Sample& sample, Time wall_time);

  std::vector<std::string> notes() const;

 private:
  struct Work {
    Time start;
    Time end;
  };

  std::vector<std::string> new_lines();
  bool queue_work(std::string_view line, Time now, Time wall_time);
  double busy_share(Time from, Time to) const;
  void add_utilization(Observation& gpu, const Sample& sample);

  os::UniqueFd file_;
  std::string sysroot_;
  EntityPtr gpu_;
  std::string partial_line_;
  std::deque<Work> queue_;            // in time order, with no overlap
  std::map<int, EntityPtr> clients_;  // by PID
  bool has_had_work_ = false;
  int bad_lines_ = 0;
  std::string first_bad_line_;
};

}  // namespace gpuwhy::collect
