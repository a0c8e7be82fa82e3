#include "ingest/nvidia_smi/csv/row_sorter.h"

#include <algorithm>
#include <utility>

#include "base/sprint.h"
#include "ingest/nvidia_smi/csv/repeated_rows.h"

namespace gpuwhy::ingest {
namespace {

constexpr size_t kRowsLookedAt = 4096;
constexpr size_t kMostSorted = 200'000;
constexpr int kMostStepsBack = 8;
constexpr std::string_view kHowToSort =
    "Sort the rows by time, oldest first. If the time is the first column: (head -n 1 FILE; tail -n +2 FILE | sort -s "
    "-t, -k1,1V) > sorted.csv";

std::string series_of(const Entity& gpu) { return gpu.host + "/" + gpu.id; }

// Whether a new GPU's row goes back over the time from `first` to `latest`. A new header over elapsed time is a new
// run.
bool starts_over(const SmiRow& row, Time first, Time latest) {
  const Duration covered = latest - first;
  const Duration back = latest - row.time->time;
  return covered > 1s && back > covered / 2 && back < 2 * covered && !(row.time->relative && row.starts_block);
}

// Newest first, in no order, or one GPU after another. A clock that is set back now and then is none of these.
bool needs_sorting(const std::deque<SmiRow>& rows) {
  std::map<std::string, Time> latest;
  size_t back = 0;
  size_t forward = 0;
  bool is_by_gpu = false;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!rows[i].time) return false;
    const Time time = rows[i].time->time;
    const auto [known, is_new] = latest.try_emplace(series_of(*rows[i].gpu.entity), time);
    if (is_new && forward > 0 && starts_over(rows[i], rows.front().time->time, rows[i - 1].time->time))
      is_by_gpu = true;
    if (time < known->second) ++back;
    if (time > known->second) ++forward;
    known->second = time;
  }
  // Rows that name no GPU may be of several, whose times are a little apart.
  const bool are_named = !rows.empty() && !rows.front().gpu.entity->id.empty();
  const bool is_reversed = back > 2 && rows.back().time->time < rows.front().time->time && 16 * back > forward;
  return (is_by_gpu && back == 0) || (back > 2 && 2 * back > forward && are_named) ||
         (is_reversed && (back > forward || !rows.front().time->relative));
}

// Whether no machine has two rows at about one time.
bool has_one_row_for_each_host(const std::deque<SmiRow>& rows) {
  std::map<std::string_view, Time> latest;
  return std::ranges::all_of(rows, [&](const SmiRow& row) {
    if (!row.time) return false;
    const auto [known, is_new] = latest.try_emplace(row.gpu.entity->host, row.time->time);
    return is_new || row.time->time - std::exchange(known->second, row.time->time) > 500ms;
  });
}

}  // namespace

Result<> RowSorter::add_unusual(SmiRow&& row) {
  if (const std::string& host = row.gpu.entity->host; !host.empty() && !has_several_hosts_) {
    if (first_host_.empty()) first_host_ = host;
    has_several_hosts_ = host != first_host_;
  }
  if (state_ == State::Passing) {
    if (auto checked = check_order(row); !checked) return checked;
    label(row.gpu.entity);
    return grouper_.add(std::move(row));
  }
  const bool has_time = row.time.has_value();
  if (state_ == State::Sorting && !has_time) return fail("the rows are not in order of time. {}", kHowToSort);
  held_.push_back(std::move(row));
  if (held_.size() > kMostSorted)
    return fail("the rows are not in order of time, and over {} are too many to sort. {}", kMostSorted, kHowToSort);
  return held_.size() == kRowsLookedAt || !has_time ? flush(false) : Result<>();
}

Result<> RowSorter::flush(bool has_ended) {
  if (held_.empty()) return {};
  if (state_ == State::Looking && needs_sorting(held_)) state_ = State::Sorting;
  if (state_ == State::Sorting) {
    if (!has_ended) return {};
    std::ranges::stable_sort(held_, {}, [](const SmiRow& row) { return row.time->time; });
    has_sorted_ = true;
  }
  state_ = State::Passing;
  has_one_gpu_each_ = has_several_hosts_ && has_one_row_for_each_host(held_);
  for (SmiRow& row : held_) label(row.gpu.entity);
  if (auto checked = check_for_repeats(held_, index_column); !checked) return checked;
  for (; !held_.empty(); held_.pop_front()) {
    SmiRow& row = held_.front();
    if (row.time) {
      latest_ = row.time->time;
      first_ = first_.value_or(latest_);
      gpus_.insert(row.gpu.entity->id);
    }
    if (auto added = grouper_.add(std::move(row)); !added) return added;
  }
  return {};
}

// Disorder that shows only after rows were passed on.
Result<> RowSorter::check_order(const SmiRow& row) {
  if (!row.time) return {};
  const Time before = std::exchange(latest_, row.time->time);
  if (latest_ > before) steps_back_ = 0;
  if (before - latest_ < 1s) return {};
  if (++steps_back_ > kMostStepsBack) return fail("the newest rows come first. {}", kHowToSort);
  if (first_ && starts_over(row, *first_, before) && !gpus_.contains(row.gpu.entity->id) &&
      gpus_.size() < kRowsLookedAt)
    return fail("the time goes back to the start for {}, too far into the log to sort it. {}",
                gpu_label(*row.gpu.entity), kHowToSort);
  return {};
}

void RowSorter::label(EntityPtr& gpu) {
  if (!has_several_hosts_ || gpu->host.empty()) return;
  if (labelled_.size() > 4 * kMostGpus) labelled_.clear();
  EntityPtr& known = labelled_[gpu];
  if (!known) {
    Entity placed = *gpu;
    if (placed.detail("machine").empty()) placed.details.emplace_back("machine", placed.host);
    if (placed.id.empty() && has_one_gpu_each_) {
      placed.index = 0;
      placed.id = gpu_id(placed);
    }
    // Machines of one model have the same bus ids. The first machine's rows may have been passed on as they were.
    if (!placed.id.empty() && placed.id == placed.pci_address && placed.host != first_host_)
      placed.id = sprint("{}/{}", placed.host, placed.id);
    known = share(std::move(placed));
  }
  gpu = known;
}

std::string RowSorter::note() const {
  return has_sorted_ ? "The rows were not in order of time, and were sorted." : "";
}

}  // namespace gpuwhy::ingest
