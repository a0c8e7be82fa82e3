#pragma once

#include <map>
#include <string>

#include "diagnose/window/windower.h"
#include "view/report/process_log.h"
#include "view/report/series.h"

namespace gpuwhy::view {

// What a report shows besides the diagnosis: the charted quantities and the states over time, and the processes. Its
// memory does not grow with the length of the source.
class History {
 public:
  // At up to three numbers a cell, this keeps a page under 5 MB.
  static constexpr size_t kCells = 240'000;

  struct Line {
    Series* series = nullptr;
    std::optional<Reading> last;  // its time is where the line has been drawn up to
  };

  // A GPU, a host or the job.
  struct Subject {
    EntityPtr entity;
    std::map<size_t, Line> lines;     // by position in all_charts()
    std::map<State, Series*> states;  // only their cells' seconds mean anything
  };

  explicit History(size_t cells = kCells);

  void add(const Sample& sample);

  // Call it once, before looking.
  void finish();

  const SeriesGrid& grid() const { return grid_; }
  const std::map<std::string, Subject>& subjects() const { return subjects_; }
  const ProcessLog& processes() const { return processes_; }

 private:
  Series& series_of(Line& line);
  void add_gauge(Line& line, const Reading& reading, const Sample& sample);
  void add_counter(Line& line, const Reading& reading);
  void observe(const Window& window);

  std::array<std::optional<size_t>, static_cast<size_t>(Metric::Count)> chart_of_;
  SeriesGrid grid_;
  diagnose::Windower windower_;  // the same windows as the engine's, and so the same states
  std::map<std::string, Subject> subjects_;
  ProcessLog processes_;
  Time end_;
};

}  // namespace gpuwhy::view
