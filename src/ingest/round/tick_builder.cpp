#include "ingest/round/tick_builder.h"

#include <algorithm>

namespace gpuwhy::ingest {
namespace {

constexpr Duration kLongestTick = 10s;

}  // namespace

Result<std::optional<Sample>> TickBuilder::add(LogRow&& row) {
  const auto& stamp = row.time ? row.time : row.block_time;
  if (!row.complaint.empty()) complaint_ = std::move(row.complaint);
  std::optional<Sample> ended;
  if (!rows_.empty() && starts_new_tick(row)) ended = close_tick(stamp, false);
  if (rows_.empty()) {
    stamp_ = stamp;
    by_place_ = row.gpu.entity->id.empty() && roll_.size() == 0;
  }
  previous_row_time_ = row.time;
  if (row.gpu.entity->id.empty()) {
    // In a log that names its GPUs, this is one too broken to give its name. Its absence will tell.
    if (!by_place_) return ended;
    row.gpu.entity = gpu_at_next_place(*row.gpu.entity);
  }
  rows_.push_back(std::move(row.gpu));
  if (rows_.size() + roll_.size() > 2 * kMostGpus)
    return fail("the log has more than {} GPUs; is its index column really one?", kMostGpus);
  return ended;
}

bool TickBuilder::starts_new_tick(const LogRow& row) const {
  const std::string& id = row.gpu.entity->id;
  const bool both_timed = row.time && previous_row_time_;
  const Duration pause = both_timed ? std::chrono::abs(row.time->time - previous_row_time_->time) : 0s;
  if (row.block_time || pause > kLongestTick) return true;
  if (!by_place_ || !id.empty()) {
    return by_place_ || std::ranges::any_of(rows_, [&](const Observation& gpu) {
             return gpu.entity == row.gpu.entity || gpu.entity->id == id;
           });
  }
  return rows_.size() >= layout_.gpus || (layout_.by_blocks && row.starts_block) ||
         (layout_.tick_gap && pause > *layout_.tick_gap);
}

EntityPtr TickBuilder::gpu_at_next_place(const Entity& description) {
  const size_t place = rows_.size();
  places_.resize(std::max(places_.size(), place + 1));
  if (!places_[place] || places_[place]->name != description.name || places_[place]->details != description.details) {
    Entity gpu = description;
    gpu.index = static_cast<int>(place);
    gpu.id = gpu_id(gpu);
    places_[place] = share(std::move(gpu));
  }
  return places_[place];
}

std::optional<Sample> TickBuilder::finish(std::string complaint) {
  if (!complaint.empty()) complaint_ = std::move(complaint);
  if (rows_.empty()) return std::nullopt;
  return close_tick(std::nullopt, true);
}

Sample TickBuilder::close_tick(const std::optional<Timestamp>& next, bool last) {
  const LogTimeline::Placement placement = timeline_.place(stamp_, next, last);
  Sample sample{placement.time, placement.span, std::exchange(rows_, {})};
  rows_.reserve(sample.observations.size());
  for (Observation& gpu : sample.observations) {
    for (Reading& reading : gpu.readings) reading.time = sample.time;
  }
  if (!complaint_.empty())
    sample.events.push_back(
        {.kind = EventKind::GpuUnreachable, .time = sample.time, .text = std::exchange(complaint_, {})});
  const size_t count = sample.observations.size();
  if (!by_place_) {
    roll_.mark_missing(sample, placement.continues);
  } else if (count < layout_.gpus && !last) {
    sample.events.push_back(
        {.kind = EventKind::GpuCountFell, .time = sample.time, .code = static_cast<int64_t>(count)});
  }
  return sample;
}

std::vector<std::string> TickBuilder::notes() const {
  std::vector<std::string> notes = timeline_.notes();
  if (!layout_.note.empty()) notes.push_back(layout_.note);
  return notes;
}

}  // namespace gpuwhy::ingest
