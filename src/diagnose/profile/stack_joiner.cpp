#include "diagnose/profile/stack_joiner.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/digest.h"
#include "diagnose/thresholds.h"

namespace gpuwhy::diagnose {
namespace {

constexpr Duration kLatestReading = 3s;    // after the moment that it covers; the slowest rings get one each second
constexpr Duration kNearReading = 1500ms;  // a reading of one instant speaks for this long before it
constexpr Duration kNewSpell = 100ms;      // in other code; less is a step within one checkpoint or evaluation

Profile::Entry entry_for(const StackSample& sample, double utilization, std::optional<bool> is_early) {
  const double seconds = to_seconds(sample.span);
  Profile::Entry entry{sample.stack, sample.role, sample.state, seconds};
  if (utilization < threshold::kNoWork) {
    entry.paused_seconds = seconds;
  } else if (utilization < 1) {
    entry.partial_seconds = seconds;
    entry.partial_idle_seconds = seconds * (1 - utilization);
    entry.timed_seconds = is_early ? seconds : 0;
    entry.early_seconds = is_early.value_or(false) ? seconds : 0;
  }
  return entry;
}

void count_spell(bool is_in_it, Duration span, Duration& elsewhere, int& spells) {
  if (is_in_it && elsewhere >= kNewSpell) ++spells;
  elsewhere = is_in_it ? 0s : elsewhere + span;
}

}  // namespace

void StackJoiner::WaitCycle::observe(const StackSample& sample) {
  const bool waits = activity_of(*sample.stack, sample.state) == Activity::GpuWait;
  if (!std::exchange(is_waiting_, waits) || waits) return;
  const Time ended = sample.time - sample.span / 2;
  const auto before = std::exchange(wait_ended_, ended);
  if (!before) return;
  // A short wait is often missed, and two steps then look like one. So the estimate falls fast, and rises slowly.
  const double interval = to_seconds(ended - *before);
  seconds_ = seconds_ <= 0 ? interval
                           : std::lerp(seconds_, std::min(interval, 1.3 * seconds_), interval < seconds_ ? 0.4 : 0.1);
}

std::optional<bool> StackJoiner::WaitCycle::is_early(const StackSample& sample, double utilization) const {
  constexpr double kShortestCycle = 0.07;  // seconds; with fewer samples to a step, their order says nothing
  constexpr double kLongestCycle = 2;      // the readings themselves show longer steps
  if (is_waiting_ || !wait_ended_ || seconds_ < kShortestCycle || seconds_ > kLongestCycle) return std::nullopt;
  const double since = to_seconds(sample.time - *wait_ended_);
  return since <= seconds_ ? std::optional(since < seconds_ * (1 - utilization)) : std::nullopt;
}

// The job's own word counts where no function's name shows a validation.
void StackJoiner::mark_validation(std::span<StackSample> samples) const {
  for (StackSample& sample : samples) {
    if (!sample.stack->validates && names_validation(phases_.during(sample.time, sample.time)))
      sample.stack = as_validation(*sample.stack);
  }
}

void StackJoiner::add(const Sample& sample) {
  phases_.add(sample);
  for (const Observation& observation : sample.observations) {
    if (observation.stacks) {
      Stacks& kept = processes_[observation.entity->id];
      kept.access = observation.stacks->access;
      kept.python_version = observation.stacks->python_version;
      kept.samples.insert(kept.samples.end(), observation.stacks->samples.begin(), observation.stacks->samples.end());
      if (!phases_.empty()) mark_validation(std::span(kept.samples).last(observation.stacks->samples.size()));
    }
    if (!is_device(*observation.entity)) continue;
    std::ranges::copy_if(
        observation.readings, std::back_inserter(gpus_[observation.entity->id].utilization),
        [](const Reading& reading) { return reading.metric == Metric::Utilization && reading.present(); });
  }
}

Profile StackJoiner::join(const Stacks& stacks, uint64_t process, Gpu& gpu) {
  const auto is_work = [](const Reading& one) { return one.value >= threshold::kFaint; };
  const auto first_work = std::ranges::find_if(gpu.utilization, is_work);
  const auto after_work = std::ranges::find_if(std::views::reverse(gpu.utilization), is_work).base();
  const bool has_worked = gpu.worked_for == process;
  const auto when_at = [&](auto reading) {
    using enum Profile::When;
    return reading < first_work && !has_worked ? OutsideWork : reading < after_work ? DuringWork : SinceLastWork;
  };
  Profile::Totals totals{stacks.access, stacks.python_version};
  totals.first_process = totals.last_process = process;
  totals.first_works = first_work != gpu.utilization.end();
  if (totals.first_works) gpu.worked_for = process;
  Stat load;
  for (const Reading& one : gpu.utilization) load.merge(Stat::of(one.value, 1));
  std::vector<Profile::Entry> entries;
  auto reading = gpu.utilization.begin();
  for (size_t i = 0; i < stacks.samples.size(); ++i) {
    const StackSample& sample = stacks.samples[i];
    while (reading != gpu.utilization.end() && reading->time < sample.time) ++reading;
    if (reading == gpu.utilization.end()) break;
    if (sample.time <= gpu.joined_until || reading->time - sample.time > std::max(reading->span, kNearReading))
      continue;
    // The thread that it waits for stands in its place.
    const bool is_replaced = sample.role == ThreadRole::Main && i + 1 < stacks.samples.size() &&
                             stacks.samples[i + 1].role == ThreadRole::GilHolder;
    if (!is_replaced && sample.role <= ThreadRole::GilHolder) gpu.cycle.observe(sample);
    if (!is_replaced)
      entries.emplace_back(entry_for(sample, reading->value, gpu.cycle.is_early(sample, load.mean()))).when =
          when_at(reading);
    if (sample.role != ThreadRole::Main) continue;
    totals.seconds += to_seconds(sample.span);
    count_spell(sample.stack->activity == Activity::Checkpoint, sample.span, gpu.since_checkpoint, totals.checkpoints);
    count_spell(sample.stack->validates, sample.span, gpu.since_validation, totals.validations);
  }
  return {std::move(entries), std::move(totals)};
}

void StackJoiner::add_profiles(Window& window) {
  std::set<std::string_view> on_a_gpu;
  Time end = Time::min() + kLatestReading;
  for (GpuWindow& gpu_window : window.gpus) {
    end = std::max(end, gpu_window.end);
    if (gpu_window.processes.empty() || !gpu_window.processes.front().process) continue;
    const auto stacks = processes_.find(gpu_window.processes.front().process->id);
    if (stacks == processes_.end()) continue;
    on_a_gpu.insert(stacks->first);
    gpu_window.profile = join(stacks->second, stable_hash(stacks->first), gpus_[gpu_window.gpu->id]);
  }
  for (auto& [id, gpu] : gpus_) {
    if (!gpu.utilization.empty()) gpu.joined_until = gpu.utilization.back().time;
    gpu.utilization.clear();
  }
  for (auto& [id, stacks] : processes_)
    std::erase_if(stacks.samples, [&](const StackSample& sample) { return sample.time < end - kLatestReading; });
  std::erase_if(processes_,
                [&](const auto& entry) { return entry.second.samples.empty() && !on_a_gpu.contains(entry.first); });
  if (processes_.empty()) gpus_.clear();
}

}  // namespace gpuwhy::diagnose
