#include "diagnose/profile/where.h"

#include <algorithm>
#include <map>

namespace gpuwhy::diagnose {
namespace {

constexpr size_t kMostLines = 8;
constexpr double kLeastShare = 0.015;  // of all the time
constexpr double kLeastPart = 0.02;    // of the idle time; with a few hundred samples, less is noise

HotSpots hot_spots(std::span<const StackTime> stacks, double share, std::optional<int> rank) {
  const double idle = idle_seconds_of(stacks);
  if (idle <= 0 || share < kLeastShare) return {};
  std::map<std::tuple<uint64_t, Activity, ThreadRole>, HotSpot> lines;
  for (const StackTime& time : stacks) {
    const FramePtr frame = time.stack->own_frame();
    const auto [line, is_new] = lines.try_emplace({frame ? frame->hash : 0, time.activity, time.role},
                                                  HotSpot{frame, time.activity, time.role, 0, rank});
    line->second.share += share * time.idle_seconds / idle;
  }
  HotSpots spots;
  for (const auto& [key, line] : lines) spots.push_back(line);
  std::ranges::stable_sort(spots, std::greater{}, &HotSpot::share);
  const auto small = std::ranges::find_if(spots, [&](const HotSpot& spot) { return spot.share < kLeastPart * share; });
  spots.resize(std::clamp<size_t>(small - spots.begin(), 1, kMostLines));
  return spots;
}

}  // namespace

double idle_seconds_of(std::span<const StackTime> stacks) {
  double idle = 0;
  for (const StackTime& time : stacks) idle += time.idle_seconds;
  return idle;
}

double idle_share_of(std::span<const StackTime> stacks, bool (*test)(const StackTime&)) {
  double idle = 0;
  for (const StackTime& time : stacks) idle += test(time) ? time.idle_seconds : 0;
  return ratio(idle, idle_seconds_of(stacks)).value_or(0);
}

std::optional<Activity> main_activity_of(std::span<const StackTime> stacks) {
  std::map<Activity, double> idle;
  for (const StackTime& time : stacks) idle[time.activity] += time.idle_seconds;
  const double all = idle_seconds_of(stacks);
  for (const auto& [activity, seconds] : idle) {
    if (seconds > 0 && seconds >= all / 2) return activity;
  }
  return std::nullopt;
}

void add_where(Finding& finding, std::span<const StackTime> stacks, double share, const GpuWindow& window) {
  const Profile::Totals& totals = window.profile.totals();
  finding.facts.set(Fact::StackAccess, name_of(totals.access));
  if (totals.access == StackAccess::UnknownVersion) finding.facts.set(Fact::PythonVersion, totals.python_version);
  if (window.processes.empty()) return;
  const Entity& process = window.processes.front().described();
  if (is_refused(totals.access) && !finding.facts.has(Fact::Pid)) finding.facts.set(Fact::Pid, process.pid);
  finding.where = hot_spots(stacks, share, process.rank);
  if (finding.where.empty()) return;
  if (!finding.facts.has(Fact::User)) finding.facts.set(Fact::User, process.user);
  if (const auto activity = main_activity_of(stacks)) finding.facts.set(Fact::Activity, name_of(*activity));
  if (idle_share_of(stacks, [](const StackTime& time) { return time.step == Step::WaitForTask; }) >= 0.5)
    finding.facts.set(Fact::WaitsFor, "task");
  if (idle_share_of(stacks, [](const StackTime& time) { return time.step == Step::WaitForItem; }) >= 0.5)
    finding.facts.set(Fact::WaitsFor, "item");
}

void add_where(Finding& finding, const GpuWindow& window) {
  const StackTimes stacks = time_by_stack_with_workers(window.profile);
  add_where(finding, stacks, 1 - window.mean(Metric::Utilization).value_or(0), window);
}

}  // namespace gpuwhy::diagnose
