#include "ingest/nvidia_smi/csv/row_layout.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/units.h"

namespace gpuwhy::ingest {
namespace {

using Rows = std::deque<SmiRow>;

constexpr size_t kMostGuessed = 16;  // in one machine, for guessing; --gpu-count takes more
// nvidia-smi takes a few milliseconds for each GPU, or a few hundred without persistence mode.
constexpr Duration kLongestTick = 3s;

Duration quantile(std::vector<Duration> values, double share) {
  std::ranges::sort(values);
  return values[static_cast<size_t>(share * static_cast<double>(values.size() - 1))];
}

// A shell loop prints a header or a date before each call's rows.
std::optional<RowLayout> by_blocks(const Rows& rows, bool whole_log) {
  std::map<size_t, size_t> blocks_by_size;
  size_t blocks = 0;
  size_t first = 0;
  for (size_t i = 1; i <= rows.size(); ++i) {
    if (i < rows.size() ? !rows[i].starts_block : !whole_log) continue;
    if (rows[first].time && rows[i - 1].time && rows[i - 1].time->time - rows[first].time->time > kLongestTick)
      return std::nullopt;
    ++blocks_by_size[i - std::exchange(first, i)];
    ++blocks;
  }
  if (blocks == 0 || (blocks == 1 && (!rows.front().block_time || rows.front().time))) return std::nullopt;
  // The largest size that recurs: a GPU may be missing for a while, and a header may be too.
  size_t gpus = 0;
  for (const auto& [size, count] : blocks_by_size) {
    if (count * 4 >= blocks) gpus = size;
  }
  if (gpus == 0 || gpus > kMostGuessed) return std::nullopt;
  return RowLayout{.gpus = gpus, .by_blocks = true};
}

// With -l, the rows of one tick come close together, and then there is a pause.
std::optional<RowLayout> by_timestamps(const Rows& rows, bool whole_log) {
  if (rows.size() < 2 || !std::ranges::all_of(rows, [](const SmiRow& row) { return row.time.has_value(); }))
    return std::nullopt;
  for (size_t gpus = 2; gpus <= kMostGuessed && gpus < rows.size(); ++gpus) {
    std::vector<Duration> within;
    std::vector<Duration> between;
    // Only the first ticks, since a GPU that goes missing later shifts all that follow.
    for (size_t i = 1; i < std::min(rows.size(), 10 * gpus + 1); ++i) {
      (i % gpus == 0 ? between : within).push_back(rows[i].time->time - rows[i - 1].time->time);
    }
    // The driver may stall inside a few ticks, and the next then follows at once.
    const bool has_many = between.size() > 4;
    const Duration pause = quantile(between, has_many ? 0.25 : 0);
    const Duration step = quantile(within, has_many && gpus == 2 ? 0.7 : between.size() > 2 ? 0.9 : 1);
    if (step <= (between.size() > 2 ? 500ms : 100ms) && pause > step * (between.size() > 2 ? 2 : 10) && pause > 5ms) {
      return RowLayout{.gpus = gpus, .tick_gap = (step + pause) / 2, .usual_pause = quantile(between, 0.5)};
    }
  }
  const bool one_call =
      whole_log && rows.size() <= kMostGuessed && rows.back().time->time - rows.front().time->time < 25ms * rows.size();
  return one_call ? std::optional(RowLayout{.gpus = rows.size()}) : std::nullopt;
}

// In units of "clearly not the same GPU a moment later".
double difference(const Observation& a, const Observation& b) {
  const auto apart = [&](Metric metric, double unit) {
    return std::abs(a.value(metric).value_or(0) - b.value(metric).value_or(0)) / unit;
  };
  const bool other_model = a.entity->name != b.entity->name || apart(Metric::MemoryTotal, kMiB) > 0;
  return (other_model ? 100 : 0) + apart(Metric::MemoryUsed, 256 * kMiB) + apart(Metric::Temperature, 2);
}

double mean_difference(const Rows& rows, size_t lag) {
  double sum = 0;
  for (size_t i = lag; i < rows.size(); ++i) sum += difference(rows[i].gpu, rows[i - lag].gpu);
  return sum / static_cast<double>(rows.size() - lag);
}

// Memory and temperature move slowly, so they repeat with the number of GPUs.
std::optional<RowLayout> by_values(const Rows& rows, bool whole_log) {
  if (rows.size() < 2) return std::nullopt;
  const double between_neighbours = mean_difference(rows, 1);
  for (size_t gpus = 2; between_neighbours > 0.5 && gpus <= kMostGuessed && 2 * gpus <= rows.size(); ++gpus) {
    if (mean_difference(rows, gpus) < between_neighbours / 4) return RowLayout{.gpus = gpus};
  }
  const bool mixed_models = std::ranges::any_of(
      rows, [&](const SmiRow& row) { return row.gpu.entity->name != rows.front().gpu.entity->name; });
  return whole_log && mixed_models && rows.size() <= kMostGuessed ? std::optional(RowLayout{.gpus = rows.size()})
                                                                  : std::nullopt;
}

}  // namespace

RowLayout detect_layout(const Rows& rows, bool whole_log, std::optional<int> gpu_count) {
  std::optional<RowLayout> layout;
  const char* sign = "";
  for (const auto& [detect, words] : {std::pair{&by_blocks, "the rows under each header or date line"},
                                      {&by_timestamps, "its timestamps"},
                                      {&by_values, "how its values repeat"}}) {
    layout = detect(rows, whole_log);
    sign = words;
    if (layout) break;
  }
  if (gpu_count)
    return layout && std::cmp_equal(layout->gpus, *gpu_count) ? *layout
                                                              : RowLayout{.gpus = static_cast<size_t>(*gpu_count)};
  if (layout && layout->gpus > 1) {
    layout->note = sprint(
        "The log has no index column. Based on {}, its rows cycle through {} GPUs. If that is wrong, pass --gpu-count.",
        sign, layout->gpus);
  }
  if (layout) return *layout;
  if (rows.size() < 2 || rows.front().time) return {};
  return {.note =
              "The log has no index column, so all its rows were assumed to be from one GPU. If there were several, "
              "pass --gpu-count."};
}

}  // namespace gpuwhy::ingest
