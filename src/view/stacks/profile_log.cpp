#include "view/stacks/profile_log.h"

#include <algorithm>

namespace gpuwhy::view {
namespace {

constexpr size_t kMostEndedProcesses = 64;

Profile mean_profile(const std::vector<const GpuWindow*>& gpus) {
  if (gpus.size() == 1) return gpus.front()->profile;
  std::vector<Profile::Entry> entries;
  for (const GpuWindow* gpu : gpus) {
    for (Profile::Entry entry : gpu->profile.entries()) {
      for (const auto part : Profile::kTimes) entry.*part /= static_cast<double>(gpus.size());
      entries.push_back(std::move(entry));
    }
  }
  return {std::move(entries), gpus.front()->profile.totals()};
}

double idle_seconds_in(const Profile& profile) {
  double idle = 0;
  for (const Profile::Entry& entry : profile.entries()) {
    if (entry.drives_the_gpu()) idle += entry.paused_seconds + entry.partial_idle_seconds;
  }
  return idle;
}

}  // namespace

void StackTimes::add(const diagnose::StackTime& time) {
  const auto [kept, is_new] = times_.try_emplace({time.stack->hash, time.role, time.state, time.activity}, time);
  if (is_new) return;
  kept->second.seconds += time.seconds;
  kept->second.idle_seconds += time.idle_seconds;
}

std::vector<diagnose::StackTime> StackTimes::all() const {
  std::vector<diagnose::StackTime> times;
  times.reserve(times_.size());
  for (const auto& [key, time] : times_) times.push_back(time);
  return times;
}

std::vector<diagnose::StackTime> ProcessProfile::times() const {
  StackTimes sum = earlier;
  for (const diagnose::StackTime& time : diagnose::time_by_stack_with_workers(profile)) sum.add(time);
  return sum.all();
}

void ProfileLog::add(const Window& window) {
  std::map<HostAndId, std::vector<const GpuWindow*>> by_process;
  Time now = Time::max();
  for (const GpuWindow& gpu : window.gpus) {
    if (gpu.profile.empty() || gpu.processes.empty() || !gpu.processes.front().process) continue;
    const Entity& process = *gpu.processes.front().process;
    by_process[{process.host, process.id}].push_back(&gpu);
    now = std::min(now, gpu.end);
  }
  for (const auto& [key, gpus] : by_process) add_process(processes_[key], gpus);
  if (keep_ == Keep::Largest && processes_.size() > by_process.size() + 2 * kMostEndedProcesses)
    evict_the_least_idle(now);
}

void ProfileLog::add_process(ProcessProfile& kept, std::vector<const GpuWindow*> gpus) const {
  kept.process = gpus.front()->processes.front().process;
  kept.last_seen = gpus.front()->end;
  // A GPU on which it only holds a context does not wait for its code.
  for (const GpuWindow* gpu : gpus) {
    if (gpu->work_pattern.worked && !std::exchange(kept.has_worked, true)) kept.gpus.clear();
    if (gpu->work_pattern.worked || !kept.has_worked) kept.gpus[gpu->gpu->id] = gpu->gpu;
  }
  std::erase_if(gpus, [&](const GpuWindow* gpu) { return !kept.gpus.contains(gpu->gpu->id); });
  if (gpus.empty()) return;
  const Profile later = mean_profile(gpus);
  if (keep_ == Keep::Everything && kept.profile.entries().size() + later.entries().size() > Profile::kMostEntries) {
    for (const auto& time : diagnose::time_by_stack_with_workers(std::exchange(kept.profile, {})))
      kept.earlier.add(time);
  }
  kept.profile.merge(later);
}

// One that is still running may yet have the most, and stays.
void ProfileLog::evict_the_least_idle(Time now) {
  std::vector<std::pair<double, HostAndId>> ended;
  for (const auto& [key, kept] : processes_) {
    if (kept.last_seen < now) ended.emplace_back(idle_seconds_in(kept.profile), key);
  }
  std::ranges::sort(ended, std::greater{});
  for (size_t i = kMostEndedProcesses; i < ended.size(); ++i) {
    forgot_ = forgot_ || ended[i].first > 0;
    processes_.erase(ended[i].second);
  }
}

std::vector<const ProcessProfile*> ProfileLog::processes() const {
  std::vector<const ProcessProfile*> all;
  all.reserve(processes_.size());
  for (const auto& [key, kept] : processes_) all.push_back(&kept);
  return all;
}

bool ProfileLog::has_stacks_of_others(std::string_view user) const {
  return std::ranges::any_of(
      processes(), [&](const ProcessProfile* kept) { return kept->process->user != user && !kept->times().empty(); });
}

}  // namespace gpuwhy::view
