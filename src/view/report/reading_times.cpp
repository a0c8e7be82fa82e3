#include "view/report/reading_times.h"

namespace gpuwhy::view {
namespace {

bool has_one_reading(const Stat& cell) { return cell.count > 0 && cell.min == cell.max; }

size_t readings_with_their_own_cell(const std::vector<Stat>& numbers) {
  size_t count = 0;
  double latest = 0;
  for (const Stat& cell : numbers) {
    if (!has_one_reading(cell) || cell.min == latest) continue;
    latest = cell.min;
    ++count;
  }
  return count;
}

// It has only the end of one reading and the start of the next, and each of those has a cell of its own.
bool is_a_seam(const std::vector<Stat>& numbers, size_t i) {
  return i > 0 && i + 1 < numbers.size() && has_one_reading(numbers[i - 1]) && has_one_reading(numbers[i + 1]) &&
         numbers[i].min == numbers[i - 1].min && numbers[i].max == numbers[i + 1].min &&
         numbers[i].max == numbers[i].min + 1;
}

}  // namespace

void ReadingTimes::add(const Sample& sample) {
  if (sample.span <= 0s) return;  // it has no weight in any cell's mean
  const Time from = sample.time - sample.span;
  grid_.add(times_, from, sample.time, to_seconds(sample.time - grid_.start()));
  grid_.add(numbers_, from, sample.time, numbers_.whole.max + 1);
}

bool ReadingTimes::survives_doubling() const {
  return readings_with_their_own_cell(merged_in_pairs(numbers_.cells)) == readings_with_their_own_cell(numbers_.cells);
}

std::vector<CursorStop> ReadingTimes::stops() const {
  std::vector<CursorStop> stops;
  for (size_t i = 0; i < times_.cells.size(); ++i) {
    const Stat& cell = times_.cells[i];
    if (cell.count == 0 || is_a_seam(numbers_.cells, i)) continue;
    if (!stops.empty() && stops.back().first == cell.min && stops.back().last == cell.max) {
      stops.back().end_cell = i + 1;
    } else {
      stops.push_back({i, i + 1, cell.min, cell.max});
    }
  }
  return stops;
}

}  // namespace gpuwhy::view
