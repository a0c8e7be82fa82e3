#include "model/profile/profile.h"

#include <algorithm>

namespace gpuwhy::inline model {
namespace {

using Entries = std::vector<Profile::Entry>;

constexpr size_t kKeptWhole = 256;  // when there are too many, so that the next merges need not fold again

auto key_of(const Profile::Entry& entry) { return std::tuple(entry.stack->hash, entry.role, entry.state, entry.when); }

void add_up_alike(Entries& entries) {
  std::ranges::stable_sort(entries, {}, key_of);
  Entries unlike;
  for (Profile::Entry& entry : entries) {
    if (unlike.empty() || key_of(unlike.back()) != key_of(entry)) {
      unlike.push_back(std::move(entry));
      continue;
    }
    for (const auto member : {&Profile::Entry::seconds, &Profile::Entry::paused_seconds,
                              &Profile::Entry::partial_seconds, &Profile::Entry::partial_idle_seconds})
      unlike.back().*member += entry.*member;
  }
  entries = std::move(unlike);
}

// The stacks with most idle time stay whole. Two rounds leave no frames to the others.
void fold_the_smallest(Entries& entries) {
  for (int round = 0; round < 2 && entries.size() > Profile::kMostEntries; ++round) {
    std::ranges::stable_sort(entries, std::greater{}, [](const Profile::Entry& entry) {
      return std::pair(entry.paused_seconds + entry.partial_idle_seconds, entry.seconds);
    });
    for (Profile::Entry& entry : std::span(entries).subspan(kKeptWhole)) {
      const bool has_inner_frames = entry.stack->site + 1 < entry.stack->frames.size();
      if (round > 0 || has_inner_frames) entry.stack = coarser(*entry.stack);
    }
    add_up_alike(entries);
  }
}

}  // namespace

Profile::Profile(std::vector<Entry> entries, Totals totals) {
  add_up_alike(entries);
  fold_the_smallest(entries);
  data_ = std::make_shared<const Data>(Data{std::move(entries), std::move(totals)});
}

void Profile::merge(const Profile& later) {
  if (later.empty()) return;
  if (empty()) {
    data_ = later.data_;
    return;
  }
  Entries entries = data_->entries;
  const bool worked = data_->totals.worked;
  const When between = later.totals().worked ? When::DuringWork : When::AfterWork;
  for (Entry& entry : entries) {
    if (entry.when == When::AfterWork) entry.when = between;
  }
  for (const Entry& entry : later.entries()) {
    if (entries.emplace_back(entry).when == When::BeforeWork && worked) entries.back().when = between;
  }
  // A process that has been read cannot be once it exits, which says nothing.
  Totals totals = data_->totals.access == StackAccess::Read ? data_->totals : later.totals();
  totals.seconds = data_->totals.seconds + later.totals().seconds;
  totals.checkpoints = data_->totals.checkpoints + later.totals().checkpoints;
  totals.validations = data_->totals.validations + later.totals().validations;
  totals.worked = worked || later.totals().worked;
  *this = Profile(std::move(entries), std::move(totals));
}

Profile Profile::during_work() const {
  if (!totals().worked) return *this;
  Entries kept;
  Totals sums = totals();
  for (const Entry& entry : entries()) {
    if (entry.when == When::DuringWork) {
      kept.push_back(entry);
    } else if (entry.drives_the_gpu()) {
      sums.seconds -= entry.seconds;
    }
  }
  return {std::move(kept), std::move(sums)};
}

std::span<const Profile::Entry> Profile::entries() const { return data_ ? data_->entries : std::span<const Entry>(); }

const Profile::Totals& Profile::totals() const {
  static const Totals none;
  return data_ ? data_->totals : none;
}

}  // namespace gpuwhy::inline model
