#include "view/top/recent_stacks.h"

#include <algorithm>
#include <map>

namespace gpuwhy::view {
namespace {

using StackSamples = std::vector<const StackSample*>;
using SampleKey = uint64_t (*)(const StackSample&);

constexpr double kClearLead = 1.3;  // times; two even halves of 250 samples differ by less
constexpr size_t kMostWorkerLines = 3;

uint64_t activity_key(const StackSample& sample) {
  return static_cast<uint64_t>(activity_of(*sample.stack, sample.state));
}

uint64_t line_key(const StackSample& sample) {
  const Stack& stack = *sample.stack;
  return stack.frames.empty() ? 0 : stack.frames[stack.site]->hash;
}

uint64_t stack_key(const StackSample& sample) { return sample.stack->hash; }

double sampled_seconds(const StackSamples& samples) {
  double seconds = 0;
  for (const StackSample* sample : samples) seconds += to_seconds(sample->span);
  return seconds;
}

struct SampleGroup {
  const StackSample* any = nullptr;
  double share = 0;
};

// The largest first.
std::vector<SampleGroup> grouped(const StackSamples& samples, SampleKey key_of) {
  const double total = sampled_seconds(samples);
  std::map<uint64_t, SampleGroup> by_key;
  for (const StackSample* sample : samples) {
    SampleGroup& group = by_key[key_of(*sample)];
    group = {sample, group.share + to_seconds(sample->span) / total};
  }
  std::vector<SampleGroup> groups;
  groups.reserve(by_key.size());
  for (const auto& [key, group] : by_key) groups.push_back(group);
  std::ranges::stable_sort(groups, std::greater{}, &SampleGroup::share);
  return groups;
}

void keep_the_commonest(StackSamples& samples, SampleKey key_of, std::optional<uint64_t>& chosen) {
  const std::vector<SampleGroup> groups = grouped(samples, key_of);
  const bool holds_on = std::ranges::any_of(groups, [&](const SampleGroup& group) {
    return key_of(*group.any) == chosen && group.share * kClearLead >= groups.front().share;
  });
  if (!holds_on) chosen = key_of(*groups.front().any);
  std::erase_if(samples, [&](const StackSample* sample) { return key_of(*sample) != chosen; });
}

void sort_by_thread(const Stacks& stacks, StackSamples& driving, StackSamples& workers) {
  const StackSample* before = nullptr;
  for (const StackSample& sample : stacks.samples) {
    if (sample.span <= 0s) continue;
    // The holder of the GIL stands in place of the thread that waits for it.
    if (sample.role == ThreadRole::GilHolder && before != nullptr && before->role == ThreadRole::Main)
      driving.pop_back();
    if (sample.role == ThreadRole::Main || sample.role == ThreadRole::GilHolder) driving.push_back(&sample);
    if (sample.role == ThreadRole::Worker) workers.push_back(&sample);
    before = &sample;
  }
}

}  // namespace

void RecentStacks::move_on_to(Time now) {
  while (!ticks_.empty() && std::chrono::abs(now - ticks_.front().first) >= kSpan) ticks_.pop_front();
}

void RecentStacks::add(Time now, std::shared_ptr<const Stacks> stacks) {
  if (stacks->access != StackAccess::NotTried) lasting_.access = stacks->access;
  if (!stacks->python_version.empty()) lasting_.python_version = stacks->python_version;
  if (stacks->samples.empty()) return;
  lasting_.was_sampled =
      lasting_.was_sampled || std::ranges::count(stacks->samples, ThreadRole::Main, &StackSample::role) > 0;
  ticks_.emplace_back(now, std::move(stacks));
}

Doing RecentStacks::refresh() {
  Doing doing = lasting_;
  Samples driving;
  Samples workers;
  for (const auto& [time, stacks] : ticks_) sort_by_thread(*stacks, driving, workers);
  if (driving.empty()) return doing;
  for (const auto& [any, share] : grouped(driving, activity_key))
    doing.shares.emplace_back(activity_of(*any->stack, any->state), share);
  for (const auto& [any, share] : grouped(workers, line_key)) {
    if (doing.workers.size() == kMostWorkerLines) break;
    doing.workers.push_back({.frame = any->stack->own_frame(), .activity = any->stack->activity, .share = share});
  }
  choose_usual(std::move(driving), doing);
  return doing;
}

void RecentStacks::choose_usual(Samples samples, Doing& doing) {
  const double total = sampled_seconds(samples);
  keep_the_commonest(samples, activity_key, activity_);
  // Failed reads are all alike, and would outnumber any one line of busy code.
  const auto is_unread = [](const StackSample* sample) { return sample->stack->frames.empty(); };
  if (2 * static_cast<size_t>(std::ranges::count_if(samples, is_unread)) < samples.size())
    std::erase_if(samples, is_unread);
  keep_the_commonest(samples, line_key, line_);
  doing.line_share = sampled_seconds(samples) / total;
  keep_the_commonest(samples, stack_key, stack_);
  doing.usual = *samples.back();
}

}  // namespace gpuwhy::view
