#pragma once

#include <map>
#include <string>

#include "model/window.h"
#include "os/user.h"
#include "view/report/process_log.h"
#include "view/report/reading_times.h"
#include "view/report/series.h"
#include "view/stacks/profile_log.h"

namespace gpuwhy::view {

// What a report shows besides the diagnosis: the charted quantities and the states over time, the processes and their
// stacks. Its memory does not grow with the length of the source.
class History {
 public:
  // At up to three numbers a cell, this keeps a page under 5 MB.
  static constexpr size_t kCells = 240'000;

  struct Line {
    Series* series = nullptr;
    std::optional<Reading> last;  // its time is where the line has been drawn up to
  };

  // A GPU, a host, the job or a model server.
  struct Subject {
    EntityPtr entity;
    std::map<size_t, Line> lines;     // by position in all_charts()
    std::map<State, Series*> states;  // only their cells' seconds mean anything
    std::optional<double> running;    // a server's requests, at the end of its last window
  };

  explicit History(size_t cells = kCells);

  // Give it each sample before the engine has it, and the engine's windows, so that its states are the verdict's.
  void add(const Sample& sample);
  void add(const Window& window);

  // Call it once, after the engine's last window and before looking.
  void finish();

  const SeriesGrid& grid() const { return grid_; }
  const ReadingTimes& reading_times() const { return reading_times_; }
  const std::map<std::string, Subject>& subjects() const { return subjects_; }
  const ProcessLog& processes() const { return processes_; }
  const ProfileLog& profiles() const { return profiles_; }

  // Whether any sample had the command line of someone other than who runs this.
  bool has_others_commands() const { return has_others_commands_; }

 private:
  Series& series_of(Line& line);
  void add_load(const GpuWindow& server);
  void add_gauge(Line& line, const Reading& reading, const Sample& sample);
  void add_counter(Line& line, const Reading& reading);

  std::array<std::optional<size_t>, static_cast<size_t>(Metric::Count)> chart_of_;
  SeriesGrid grid_;
  ReadingTimes reading_times_{grid_};
  std::map<std::string, Subject> subjects_;
  ProcessLog processes_;
  ProfileLog profiles_;
  Time end_;
  std::string user_ = os::own_user_name();
  bool has_others_commands_ = false;
};

}  // namespace gpuwhy::view
