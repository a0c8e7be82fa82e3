#include "diagnose/window/trace.h"

#include "model/metric.h"

namespace gpuwhy::diagnose {

// Without the noise of sums, which would tip a steady value over the edge of a sparkline's level.
double Trace::Cell::mean() const { return from_fixed(to_fixed(sum / seconds, kMostDecimals), kMostDecimals); }

void Trace::add(Time time, Duration span, double value) {
  if (!start_) start_ = time - span;
  const Duration to = std::max<Duration>(time - *start_, 1us);
  const Duration from = std::max<Duration>(to - std::max<Duration>(span, 1us), 0s);
  // Nearly always it falls in the last cell, and that takes no division.
  if (from >= last_cell_start_ && to < last_cell_start_ + cell_width_ && !cells_.empty()) {
    cells_.back().add(value, to - from);
  } else {
    spread(from, to, value);
  }
}

void Trace::spread(Duration from, Duration to, double value) {
  constexpr int64_t kMostCells = 512;
  while (to / cell_width_ >= kMostCells) {
    std::vector<Cell> wider((cells_.size() + 1) / 2);
    for (size_t i = 0; i < cells_.size(); ++i) {
      if (cells_[i].seconds > 0) wider[i / 2].merge(cells_[i]);
    }
    cells_ = std::move(wider);
    cell_width_ *= 2;
  }
  while (from < to) {
    const int64_t cell = from / cell_width_;
    const Duration until = std::min(to, cell_width_ * (cell + 1));
    if (cell >= std::ssize(cells_)) cells_.resize(cell + 1);
    cells_[cell].add(value, until - from);
    from = until;
  }
  last_cell_start_ = cell_width_ * (std::ssize(cells_) - 1);
}

std::vector<std::optional<double>> Trace::cells(size_t count) const {
  std::vector<Cell> merged(std::min(count, cells_.size()));
  for (size_t i = 0; i < cells_.size() && !merged.empty(); ++i) {
    if (cells_[i].seconds > 0) merged[i * merged.size() / cells_.size()].merge(cells_[i]);
  }
  std::vector<std::optional<double>> means;
  means.reserve(merged.size());
  for (const Cell& cell : merged) means.push_back(cell.seconds > 0 ? std::optional(cell.mean()) : std::nullopt);
  return means;
}

std::optional<double> Trace::noise(Time from, Time to, uint64_t readings) const {
  std::vector<Cell> inside;
  for (int64_t i = 0; i < std::ssize(cells_); ++i) {
    const Time middle = *start_ + cell_width_ * i + cell_width_ / 2;
    if (cells_[i].seconds > 0 && middle >= from && middle <= to) inside.push_back(cells_[i]);
  }
  std::vector<Cell> stretches(std::min<uint64_t>({10, readings, inside.size()}));
  if (stretches.size() < 3) return std::nullopt;
  for (size_t i = 0; i < inside.size(); ++i) stretches[i * stretches.size() / inside.size()].merge(inside[i]);
  Stat means;
  for (const Cell& stretch : stretches) means.merge(Stat::of(stretch.mean(), 1));
  return means.deviation() / std::sqrt(static_cast<double>(stretches.size() - 1));
}

}  // namespace gpuwhy::diagnose
