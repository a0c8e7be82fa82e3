#pragma once

#include <optional>
#include <vector>

#include "base/time.h"
#include "model/stats.h"

namespace gpuwhy::diagnose {

// The shape of one quantity over a run of any length, in bounded memory: when it fills, its cells double in width.
class Trace {
 public:
  // `value` held for `span` up to `time`.
  void add(Time time, Duration span, double value);

  // Means over at most `count` equal stretches. One with no readings is absent.
  std::vector<std::optional<double>> cells(size_t count) const;

  // The standard error of the mean from `from` to `to`, over which there were `readings`. It comes from the means of a
  // few long stretches, since readings next to each other are not independent.
  std::optional<double> noise(Time from, Time to, uint64_t readings) const;

 private:
  // Smaller than a Stat, since a live view copies thousands at each look.
  struct Cell {
    double seconds = 0;
    double sum = 0;

    void merge(const Cell& other) {
      seconds += other.seconds;
      sum += other.sum;
    }
    void add(double value, Duration span) { merge({to_seconds(span), value * to_seconds(span)}); }
    double mean() const;
  };

  void spread(Duration from, Duration to, double value);

  std::optional<Time> start_;
  Duration last_cell_start_{};
  Duration cell_width_ = 10ms;
  std::vector<Cell> cells_;
};

}  // namespace gpuwhy::diagnose
