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
    for (const auto member : Profile::kTimes) unlike.back().*member += entry.*member;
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
  const Totals& before = data_->totals;
  const bool goes_on = later.totals().first_process == before.last_process && later.totals().first_works;
  const bool has_ended = later.totals().last_process != before.last_process;
  for (Entry& entry : entries) {
    if (entry.when == When::SinceLastWork && (goes_on || has_ended))
      entry.when = goes_on ? When::DuringWork : When::OutsideWork;
  }
  entries.insert(entries.end(), later.entries().begin(), later.entries().end());
  // A process that has been read cannot be once it exits, which says nothing.
  Totals totals = before.access == StackAccess::Read ? before : later.totals();
  totals.seconds = before.seconds + later.totals().seconds;
  totals.checkpoints = before.checkpoints + later.totals().checkpoints;
  totals.validations = before.validations + later.totals().validations;
  totals.first_process = before.first_process;
  totals.last_process = later.totals().last_process;
  totals.first_works = before.first_works || (goes_on && before.first_process == before.last_process);
  *this = Profile(std::move(entries), std::move(totals));
}

Profile Profile::during_work() const {
  Entries kept;
  Totals sums = totals();
  for (const Entry& entry : entries()) {
    if (entry.when == When::DuringWork) {
      kept.push_back(entry);
    } else if (entry.drives_the_gpu()) {
      sums.seconds -= entry.seconds;
    }
  }
  return kept.empty() ? *this : Profile(std::move(kept), std::move(sums));
}

std::span<const Profile::Entry> Profile::entries() const { return data_ ? data_->entries : std::span<const Entry>(); }

const Profile::Totals& Profile::totals() const {
  static const Totals none;
  return data_ ? data_->totals : none;
}

}  // namespace gpuwhy::inline model
