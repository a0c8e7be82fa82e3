#include "ingest/nvidia_smi/csv/row_grouper.h"

#include <algorithm>
#include <utility>

#include "base/sprint.h"

namespace gpuwhy::ingest {
namespace {

constexpr size_t kRowsForLayout = 512;
constexpr Duration kLongestTick = 10s;

}  // namespace

Result<> RowGrouper::add(SmiRow&& row) {
  if (layout_) return route(std::move(row));
  first_rows_.push_back(std::move(row));
  // Only a log that does not name its GPUs needs to be looked ahead in.
  if (first_rows_.front().gpu.entity->id.empty() && first_rows_.size() < kRowsForLayout) return {};
  return settle_layout(false);
}

Result<> RowGrouper::finish(std::string complaint) {
  if (!first_rows_.empty()) {
    if (auto settled = settle_layout(true); !settled) return settled;
  }
  if (auto placed = place_rounds(true); !placed) return placed;
  if (!complaint.empty()) parser_.builder.unreachable = std::move(complaint);
  if (!parser_.builder.empty()) end_tick(true);
  return {};
}

Result<> RowGrouper::settle_layout(bool whole_log) {
  layout_ =
      first_rows_.front().gpu.entity->id.empty() ? detect_layout(first_rows_, whole_log, gpu_count_) : RowLayout{};
  if (layout_->tick_gap) cutter_.emplace(layout_->gpus, *layout_->tick_gap, layout_->usual_pause);
  for (SmiRow& row : std::exchange(first_rows_, {})) {
    if (auto placed = route(std::move(row)); !placed) return placed;
  }
  return {};
}

Result<> RowGrouper::route(SmiRow&& row) {
  if (cutter_ && row.time && row.gpu.entity->id.empty()) {
    cutter_->add(row.time->time);
    uncut_.push_back(std::move(row));
    return cutter_->has_a_rounds_worth() ? place_rounds(false) : Result<>();
  }
  if (!uncut_.empty()) {
    if (auto placed = place_rounds(true); !placed) return placed;
  }
  const bool starts_tick = !parser_.builder.empty() && starts_new_tick(row);
  return place(std::move(row), starts_tick);
}

Result<> RowGrouper::place_rounds(bool has_ended) {
  while (const auto rows = cutter_ ? cutter_->take_round(has_ended) : std::nullopt) {
    for (size_t i = 0; i < *rows; ++i) {
      if (auto placed = place(std::move(uncut_[i]), i == 0); !placed) return placed;
    }
    uncut_.erase(uncut_.begin(), uncut_.begin() + static_cast<ptrdiff_t>(*rows));
  }
  return {};
}

Result<> RowGrouper::place(SmiRow&& row, bool starts_tick) {
  TickBuilder& builder = parser_.builder;
  if (!row.complaint.empty()) builder.unreachable = std::move(row.complaint);
  if (!builder.empty() && starts_tick) end_tick(false);
  const bool is_named = !row.gpu.entity->id.empty();
  previous_row_time_ = row.time;
  if (builder.empty()) by_position_ = !is_named && !has_named_gpus_;
  // In a log that names its GPUs, this is one too broken to give its name. It will be noticed as missing.
  if (!is_named && !by_position_) return {};
  if (builder.empty()) builder.time = row.time ? row.time : row.block_time;
  if (!is_named) row.gpu.entity = gpu_at_next_position(*row.gpu.entity);
  if (builder.empty()) first_of_tick_ = row.gpu.entity.get();
  builder.append(std::move(row.gpu));
  if (builder.size() > kMostGpus)
    return fail("the log has more than {} GPUs; is its index column really one?", kMostGpus);
  return {};
}

bool RowGrouper::starts_new_tick(const SmiRow& row) const {
  const bool is_named = !row.gpu.entity->id.empty();
  const bool both_timed = row.time && previous_row_time_;
  const Duration pause = both_timed ? std::chrono::abs(row.time->time - previous_row_time_->time) : 0s;
  // Machines need not take their readings at the same moment.
  const bool is_late = pause > kLongestTick && row.gpu.entity->host == first_of_tick_->host;
  if (row.block_time || (row.starts_tick && row.gpu.entity->host == first_of_tick_->host) ||
      (is_late && !(by_position_ && layout_->by_blocks)))
    return true;
  if (!by_position_) return is_named && parser_.builder.has(row.gpu.entity);
  return is_named || parser_.builder.size() >= layout_->gpus || (layout_->by_blocks && row.starts_block);
}

EntityPtr RowGrouper::gpu_at_next_position(const Entity& description) {
  const size_t position = parser_.builder.size();
  positions_.resize(std::max(positions_.size(), position + 1));
  EntityPtr& known = positions_[position];
  if (!known || known->name != description.name || known->host != description.host ||
      known->details != description.details) {
    Entity gpu = description;
    gpu.index =
        static_cast<int>(std::count_if(positions_.begin(), positions_.begin() + static_cast<std::ptrdiff_t>(position),
                                       [&](const EntityPtr& any) { return !any || any->host == gpu.host; }));
    gpu.id = gpu_id(gpu);
    known = share(std::move(gpu));
  }
  return known;
}

std::string RowGrouper::note_on_repeats() const {
  if (repeats_ < 3 || 10 * repeats_ < ticks_) return "";
  return sprint(
      "{} of {} samples have the same time as the one before, so they add no time. If they are from another machine, "
      "name the machine's column with --columns 'NAME=host'.",
      repeats_, ticks_);
}

void RowGrouper::end_tick(bool last) {
  LogTick& tick = parser_.end_tick();
  tick.names_its_gpus = !by_position_ && may_lose_gpus_;
  has_named_gpus_ = has_named_gpus_ || !by_position_;
  const auto time = tick.time ? std::optional(tick.time->time) : std::nullopt;
  ++ticks_;
  if (std::exchange(previous_tick_time_, time) == time && time) ++repeats_;
  const size_t count = tick.observations.size();
  if (by_position_ && count < layout_->gpus && !last)
    tick.events.push_back({.kind = EventKind::GpuCountFell, .code = static_cast<int64_t>(count)});
}

}  // namespace gpuwhy::ingest
