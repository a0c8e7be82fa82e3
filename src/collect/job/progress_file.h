#pragma once

#include <map>
#include <string>
#include <vector>

#include "collect/job/phase_marks.h"
#include "model/sample.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/posix/descriptor.h"

namespace gpuwhy::collect {

inline constexpr const char* kProgressVariable = "GPUWHY_PROGRESS";

// Follows a file to which a job appends lines such as "tokens=4096 samples=8", each the work of one step on one rank,
// and the marks of its phases. What lies before byte `from` does not count; -1 is the end.
class ProgressFile {
 public:
  ProgressFile(std::string path, int64_t from);

  void read(Observation& job, const os::Clock& clock);
  void add_phases(Sample& sample) { phases_.add_events(sample); }  // those that read() has met
  std::vector<std::string> notes() const;

 private:
  void take_line(std::string_view line);

  std::string path_;
  os::UniqueFd file_;
  int64_t offset_ = 0;
  std::string partial_line_;
  std::map<Metric, double> totals_;
  PhaseMarks phases_;
  bool grew_ = false;
  Time grew_at_;
  int unread_lines_ = 0;
  std::string first_unread_;
};

}  // namespace gpuwhy::collect
