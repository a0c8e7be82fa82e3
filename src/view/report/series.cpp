#include "view/report/series.h"

namespace gpuwhy::view {
namespace {

constexpr size_t kFewestCells = 128;
constexpr size_t kMostCells = 8192;

}  // namespace

std::vector<Stat> merged_in_pairs(const std::vector<Stat>& cells) {
  std::vector<Stat> merged((cells.size() + 1) / 2);
  for (size_t i = 0; i < cells.size(); ++i) {
    if (cells[i].count > 0) merged[i / 2].merge(cells[i]);
  }
  return merged;
}

void SeriesGrid::cover(Time from, Time to) {
  if (!start_) start_ = from;
  length_ = std::max(length_, to - *start_);
  fit();
}

Series& SeriesGrid::new_series() {
  Series& series = series_.emplace_back();
  fit();
  return series;
}

void SeriesGrid::add(Series& series, Time from, Time to, double value) {
  const Duration begin = std::clamp(from - start(), Duration{}, length_);
  const Duration end = std::clamp(to - start(), begin, length_);
  // It takes the cells whose middles it covers, so that a little jitter neither leaves holes nor smears a peak.
  auto first = static_cast<size_t>((begin + width_ / 2) / width_);
  auto last = static_cast<size_t>((end + width_ / 2) / width_);
  if (first == last) {
    first = static_cast<size_t>((begin + end) / 2 / width_);
    last = first + 1;
  }
  const double seconds = to_seconds(end - begin);
  const Stat part = Stat::of(value, seconds / static_cast<double>(last - first));
  if (series.cells.size() < last) series.cells.resize(last);
  for (size_t i = first; i < last; ++i) series.cells[i].merge(part);
  series.whole.merge(Stat::of(value, seconds));
}

bool SeriesGrid::is_finer_than_the_readings() const {
  constexpr double kJitter = 1.2;
  double finest = to_seconds(length_);
  for (const Series& series : series_) {
    // One that was read only at instants says nothing of the pace.
    if (series.whole.seconds > 1e-3)
      finest = std::min(finest, series.whole.seconds / static_cast<double>(series.whole.count));
  }
  return to_seconds(2 * width_) <= finest * kJitter;
}

void SeriesGrid::fit() {
  const size_t most = std::clamp(budget_ / std::max<size_t>(series_.size(), 1), kFewestCells, kMostCells);
  while (static_cast<size_t>(length_ / width_) >= most) double_width();
}

void SeriesGrid::double_width() {
  width_ *= 2;
  for (Series& series : series_) series.cells = merged_in_pairs(series.cells);
}

}  // namespace gpuwhy::view
