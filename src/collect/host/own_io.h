#pragma once

#include <optional>

#include "collect/host/kept_file.h"
#include "collect/host/proc_fs.h"
#include "model/sample.h"

namespace gpuwhy::collect {

// A process's own storage I/O. When it reaps a child, Linux adds all that the child ever read and wrote to its
// /proc/PID/io. A thread's file has no such jumps, so in a tick with a reaping only the main thread's I/O counts.
class OwnIoReader {
 public:
  OwnIoReader() = default;
  OwnIoReader(const ProcFs& proc, int pid, bool expects_children);

  // `stat` has just been read from `stat_file`.
  void read(const ProcStat& stat, KeptFile& stat_file, Observation& observation, Time now);

 private:
  struct Bytes {
    double read = 0;
    double written = 0;

    bool operator==(const Bytes&) const = default;
  };

  static std::optional<Bytes> bytes_in(KeptFile& file);

  KeptFile process_file_;
  KeptFile thread_file_;
  bool expects_children_ = false;
  std::optional<Bytes> process_;  // these three are from the last tick
  std::optional<Bytes> thread_;
  int64_t reaped_faults_ = 0;
  Bytes of_children_;
};

}  // namespace gpuwhy::collect
