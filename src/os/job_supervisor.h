#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "os/process_memory.h"

namespace gpuwhy::os {

struct JobEnd {
  int status = 0;
  int signal = 0;  // that killed it, if one did
  Duration wall_time{};
  bool left_processes = false;  // that still run; not known to the monitor

  int shell_status() const { return signal != 0 ? 128 + signal : status; }
};

// The job as its monitor sees it.
struct SupervisedJob {
  int ancestor;                                // the PID from which all its processes descend
  std::function<std::optional<JobEnd>()> end;  // nothing while it runs
  MemoryOpener open_memory;                    // with the rights of that ancestor, which Yama may demand
};

// Runs `command` as if it had been started in our place: the same terminal, process group, descriptors, signal
// settings and environment. Signals sent to us reach it once.
//
// `monitor` runs meanwhile in a process of its own, so that nothing it does can touch the job. stop_requested()
// becomes true for it when the job has ended.
JobEnd supervise_job(const std::vector<std::string>& command, const std::function<void(const SupervisedJob&)>& monitor);

// Dies of the job's signal, or returns its exit status.
int end_likewise(const JobEnd& end);

}  // namespace gpuwhy::os
