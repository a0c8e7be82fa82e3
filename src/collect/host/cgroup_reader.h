#pragma once

#include <array>
#include <optional>
#include <string>

#include "collect/host/kept_file.h"
#include "model/sample.h"

namespace gpuwhy::collect {

// Where a process's CPU quota and pressure are, under cgroup v1, v2 or both.
struct CgroupLocation {
  std::string path;             // as /proc/PID/cgroup gives it
  std::string quota_folder;     // of the tightest quota on the way up; empty if there is none
  std::string pressure_folder;  // empty without v2

  std::string id() const { return "cgroup:" + path + (quota_folder.empty() ? "" : ":" + quota_folder); }
};

// `membership` is the text of /proc/PID/cgroup.
std::optional<CgroupLocation> locate_cgroup(const std::string& sysroot, std::string_view membership);

class CgroupReader {
 public:
  CgroupReader(const CgroupLocation& location, const std::string& host);

  void read(Sample& sample, Time now);

 private:
  EntityPtr entity_;
  std::string quota_folder_;
  KeptFile cpu_stat_;
  std::array<KeptFile, 3> pressures_;
};

}  // namespace gpuwhy::collect
