#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "base/time.h"
#include "os/file.h"

namespace gpuwhy::collect {

// How full processes' /dev/shm is. Most of them see the same file system, which is then measured once for all.
class SharedMemoryReader {
 public:
  // One process's /dev/shm.
  struct Mount {
    std::string path;
    std::optional<uint64_t> device;
    std::optional<Time> looked_up_at;
  };

  // The value may be a few seconds old.
  std::optional<os::FileSystemSpace> read(Mount& mount, Time now);

 private:
  struct Measurement {
    os::FileSystemSpace space;
    Time time;
  };

  std::map<uint64_t, Measurement> by_device_;
};

}  // namespace gpuwhy::collect
