#pragma once

#include <string>
#include <vector>

#include "model/faults/fault_scanner.h"
#include "os/file.h"
#include "os/posix/descriptor.h"

namespace gpuwhy::collect {

// The GPU faults in /dev/kmsg. It never waits, and takes nothing away from the log's other readers.
class Kmsg {
 public:
  // The error is the system's reason alone.
  static Result<Kmsg> open(const std::string& sysroot);

  // Those of this boot that no recovery has followed. Call it first, and once.
  std::vector<Fault> read_history(Time now);

  // Those since the last call, dated `now`.
  std::vector<Fault> read_news(Time now);

 private:
  explicit Kmsg(os::UniqueFd file) : file_(std::move(file)) {}

  // Their times are counted from the boot.
  std::vector<Fault> read_faults(size_t most_bytes);
  void scan_record(std::string_view line);

  os::UniqueFd file_;
  std::string unfinished_;  // the device gives whole records, and a file that stands for it may not
  FaultScanner scanner_;
};

}  // namespace gpuwhy::collect
