#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/sample.h"

namespace gpuwhy::collect {

// Turns the lines "phase PID UNIX_TIME [NAME]" of a progress file into events. Each rank marks its own phases, and
// the job is in the one that was entered last, of those that have not been left.
class PhaseMarks {
 public:
  // False if the line is no such mark. `wall_ahead` is how far the wall clock is ahead of the samples' timeline.
  bool take(std::string_view line, Duration wall_ahead);

  void add_events(Sample& sample);

 private:
  struct OpenPhase {
    int pid = 0;
    std::string name;
    bool is_here = false;  // its process was seen on this machine, so its end can be noticed
  };

  std::string current() const { return open_.empty() ? "" : open_.back().name; }
  void note_change(const std::string& before, Time time);

  std::vector<OpenPhase> open_;  // the latest last
  std::vector<Event> changes_;   // since the last sample
  bool is_in_a_phase_ = false;   // as of the last sample
};

}  // namespace gpuwhy::collect
