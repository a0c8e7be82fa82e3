#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "base/time.h"
#include "model/stats.h"

namespace gpuwhy::view {

// One quantity over time. A cell with a count of 0 had no reading.
struct Series {
  std::vector<Stat> cells;  // it may end before the grid does
  Stat whole;
};

std::vector<Stat> merged_in_pairs(const std::vector<Stat>& cells);

// Series that share cells of one width, in bounded memory: when they fill, every two cells merge into one. A cell keeps
// its lowest and highest reading, so a peak survives any number of merges.
class SeriesGrid {
 public:
  // `budget` is the cells of all series together.
  explicit SeriesGrid(size_t budget) : budget_(budget) {}
  SeriesGrid(const SeriesGrid&) = delete;
  SeriesGrid& operator=(const SeriesGrid&) = delete;

  void multiply_budget(size_t times) { budget_ *= times; }

  // The first call sets where the grid starts.
  void cover(Time from, Time to);

  // It stays at this address.
  Series& new_series();

  // `value` held from `from` to `to`, as far as that is within what has been covered.
  void add(Series& series, Time from, Time to, double value);

  // Whether its cells are so much finer than the readings that they only repeat them.
  bool is_finer_than_the_readings() const;
  void double_width();

  Time start() const { return start_.value_or(Time{}); }
  Duration length() const { return length_; }
  Duration cell_width() const { return width_; }

 private:
  void fit();

  size_t budget_;
  std::deque<Series> series_;
  std::optional<Time> start_;
  Duration length_{};
  Duration width_ = 15625us;  // it doubles to whole seconds
};

}  // namespace gpuwhy::view
