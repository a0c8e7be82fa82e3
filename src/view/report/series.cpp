#include "view/report/series.h"

namespace gpuwhy::view {
namespace {

constexpr size_t kFewestCells = 128;
constexpr size_t kMostCells = 8192;

}  // namespace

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

void SeriesGrid::match_the_readings() {
  constexpr double kJitter = 1.2;
  double finest = to_seconds(length_);
  for (const Series& series : series_) {
    // One that was read only at instants says nothing of the pace.
    if (series.whole.seconds > 1e-3)
      finest = std::min(finest, series.whole.seconds / static_cast<double>(series.whole.count));
  }
  while (to_seconds(2 * width_) <= finest * kJitter) double_width();
}

void SeriesGrid::fit() {
  const size_t most = std::clamp(budget_ / std::max<size_t>(series_.size(), 1), kFewestCells, kMostCells);
  while (static_cast<size_t>(length_ / width_) >= most) double_width();
}

void SeriesGrid::double_width() {
  width_ *= 2;
  for (Series& series : series_) {
    std::vector<Stat> merged((series.cells.size() + 1) / 2);
    for (size_t i = 0; i < series.cells.size(); ++i) {
      if (series.cells[i].count > 0) merged[i / 2].merge(series.cells[i]);
    }
    series.cells = std::move(merged);
  }
}

}  // namespace gpuwhy::view
