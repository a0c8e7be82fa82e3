#pragma once

#include <vector>

#include "model/sample.h"
#include "view/report/series.h"

namespace gpuwhy::view {

// Where a page's cursor can stop: cells that hold one reading, or one cell into which several were merged.
struct CursorStop {
  size_t first_cell = 0;
  size_t end_cell = 0;
  double first = 0;  // the times of those readings, in seconds from the grid's start
  double last = 0;
};

// When the readings in each cell were taken. A cell's edges do not say: a reading is drawn over the time before it.
class ReadingTimes {
 public:
  explicit ReadingTimes(SeriesGrid& grid) : grid_(grid), times_(grid.new_series()), numbers_(grid.new_series()) {}

  // The grid must already cover it.
  void add(const Sample& sample);

  // Whether each reading that has a cell to itself would still have one, in cells twice as wide.
  bool survives_doubling() const;

  std::vector<CursorStop> stops() const;

  // Each cell's `seconds` is how much of it the readings cover.
  const Series& coverage() const { return times_; }

 private:
  SeriesGrid& grid_;
  Series& times_;
  Series& numbers_;  // 1 for the first reading, 2 for the second, and so on
};

}  // namespace gpuwhy::view
