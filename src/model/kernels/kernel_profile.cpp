#include "model/kernels/kernel_profile.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace gpuwhy::inline model {
namespace {

constexpr auto kIdleCauseNames = std::to_array<std::string_view>(
    {"inline-data", "data", "sync", "launch", "python", "cpu-operator", "blocked", "allocator", "copy", "compile", "gc",
     "logging", "checkpoint", "collective", "driver", "between-kernels", "queued", "unknown"});
static_assert(kIdleCauseNames.size() == static_cast<size_t>(IdleCause::Count));

uint64_t key_of(const KernelTime& time) { return time.kernel->hash; }
auto key_of(const IdleTime& time) { return std::tuple(time.cause, time.call, time.frame ? time.frame->hash : 0); }

void add_to(KernelTime& sum, const KernelTime& more) { sum.add(more); }
void add_to(IdleTime& sum, const IdleTime& more) { sum.seconds += more.seconds; }

void forget_name(KernelTime& time) { time.kernel = other_kernels(time.kernel->kernel_class); }
void forget_name(IdleTime& time) { time = {.cause = time.cause, .seconds = time.seconds}; }

template <typename Entry>
void add_up_and_sort(std::vector<Entry>& entries) {
  std::map<decltype(key_of(entries.front())), size_t> positions;
  std::vector<Entry> sums;
  for (Entry& entry : entries) {
    if (const auto [known, is_new] = positions.try_emplace(key_of(entry), sums.size()); is_new) {
      sums.push_back(std::move(entry));
    } else {
      add_to(sums[known->second], entry);
    }
  }
  std::ranges::stable_sort(sums, std::greater{}, &Entry::seconds);
  entries = std::move(sums);
}

// `nameless` is how many entries those without names can make.
template <typename Entry>
void keep_the_longest(std::vector<Entry>& entries, size_t most, size_t nameless) {
  add_up_and_sort(entries);
  if (entries.size() <= most) return;
  for (size_t i = most - nameless; i < entries.size(); ++i) forget_name(entries[i]);
  add_up_and_sort(entries);
}

template <typename Entry>
void append(std::vector<Entry>& entries, const std::vector<Entry>& more) {
  entries.insert(entries.end(), more.begin(), more.end());
}

}  // namespace

void TimeSplit::add(const TimeSplit& other) {
  for (const auto part : kSplitTimes) this->*part += other.*part;
}

void KernelTime::add(const KernelTime& other) {
  calls += other.calls;
  seconds += other.seconds;
  occupancy.add(other.occupancy);
  sm_coverage.add(other.sm_coverage);
}

std::string_view name_of(IdleCause cause) { return kIdleCauseNames[static_cast<size_t>(cause)]; }

IdleCause idle_cause_named(std::string_view name) {
  const auto* found = std::ranges::find(kIdleCauseNames, name);
  return found == kIdleCauseNames.end() ? IdleCause::Unknown : static_cast<IdleCause>(found - kIdleCauseNames.begin());
}

KernelProfile::KernelProfile(KernelTotals totals) {
  keep_the_longest(totals.kernels, kMostKernels, static_cast<size_t>(KernelClass::Count));
  keep_the_longest(totals.idle, kMostIdlePlaces, static_cast<size_t>(IdleCause::Count));
  totals.steps.resize(std::min(totals.steps.size(), kMostSteps));
  totals.collectives.resize(std::min(totals.collectives.size(), kMostCollectives));
  totals_ = std::make_shared<const KernelTotals>(std::move(totals));
}

void KernelProfile::merge(const KernelProfile& later) {
  if (later.empty()) return;
  if (empty()) {
    *this = later;
    return;
  }
  KernelTotals both = totals();
  const KernelTotals& more = later.totals();
  both.time.add(more.time);
  for (const auto figure : kCopyFigures) both.copies.*figure += more.copies.*figure;
  both.sync_seconds += more.sync_seconds;
  append(both.kernels, more.kernels);
  append(both.idle, more.idle);
  append(both.steps, more.steps);
  append(both.collectives, more.collectives);
  *this = KernelProfile(std::move(both));
}

const KernelTotals& KernelProfile::totals() const {
  static const KernelTotals none;
  return totals_ ? *totals_ : none;
}

}  // namespace gpuwhy::inline model
