#include "diagnose/window/start_up.h"

#include <algorithm>

#include "diagnose/thresholds.h"
#include "diagnose/window/work_span.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kLongestStartUp = 1200;  // seconds
constexpr double kLoadedMemory = 0.80;    // of what the job holds at work; with less it is still loading
constexpr double kWarmUpWork = 0.25;      // of the busy time that follows; more is a part of the job with gaps

constexpr double kLongestWarmUp = 30;  // busy seconds; a short job may spend up to half as much on tuning its kernels

using Stretches = std::span<const Phase>;

bool works(const Phase& stretch) { return stretch.kind == PhaseKind::Steady || stretch.kind == PhaseKind::Gaps; }

double busy_seconds(const Phase& stretch) {
  return works(stretch) ? stretch.window.metrics.sum(Metric::Utilization).value_or(0) : 0;
}

// The mean over its busy time.
std::optional<double> working_memory(Stretches stretches) {
  Stat memory;
  for (const Phase& stretch : stretches) {
    const auto bytes = stretch.window.mean(Metric::MemoryUsed);
    if (bytes && works(stretch)) memory.merge(Stat::of(*bytes, busy_seconds(stretch)));
  }
  return memory.count > 0 ? std::optional(memory.mean()) : std::nullopt;
}

// As against a job that was met in mid-run, during a bad spell.
bool is_a_start(const GpuWindow& first, bool follows_idle_time, std::optional<double> memory) {
  if (!first.processes.empty() && first.processes.front().described().started)
    return first.start - *first.processes.front().described().started < from_seconds(kLongestStartUp);
  return follows_idle_time || below(ratio(first.metrics.min(Metric::MemoryUsed), memory), kLoadedMemory);
}

// The window in which steady work begins, and which is partly busy only for that.
bool is_the_onset(const Phase& stretch) {
  const WorkPattern& pattern = stretch.window.work_pattern;
  return works(stretch) && pattern.gaps == 0 && pattern.tail == 0 &&
         stretch.window.seconds < 2 * threshold::kWindowSeconds;
}

// The first steady stretch from which the job stays busy, if little work came before it.
std::optional<size_t> start_of_steady_work(Stretches job) {
  while (!job.empty() && !works(job.back())) job = job.first(job.size() - 1);
  double busy_after = 0;
  double seconds_after = 0;
  for (const Phase& stretch : job) {
    busy_after += busy_seconds(stretch);
    seconds_after += stretch.window.seconds;
  }
  double busy_before = 0;
  for (size_t i = 0;
       i < job.size() && busy_before <= std::max(kWarmUpWork * busy_after, std::min(kLongestWarmUp, busy_after / 2));
       ++i) {
    const bool is_a_blip = i + 1 < job.size() && job[i].window.seconds < job[i + 1].window.seconds;
    if (job[i].kind == PhaseKind::Steady && !is_a_blip && busy_after >= threshold::kFullyBusy * seconds_after)
      return i > 0 && is_the_onset(job[i - 1]) ? i - 1 : i;
    busy_before += busy_seconds(job[i]);
    busy_after -= busy_seconds(job[i]);
    seconds_after -= job[i].window.seconds;
  }
  return std::nullopt;
}

// The first work with the model loaded. Creating a context is a blip with no work after it.
std::optional<size_t> start_of_loaded_work(Stretches job, std::optional<double> memory) {
  for (size_t i = 0; i < job.size(); ++i) {
    if (works(job[i]) && !below(ratio(job[i].window.metrics.max(Metric::MemoryUsed), memory), kLoadedMemory)) return i;
    if (works(job[i]) && busy_seconds(job[i]) > threshold::kShortestPhase) break;
  }
  return std::nullopt;
}

}  // namespace

std::optional<StartUpRange> find_start_up(Stretches stretches) {
  const auto is_idle = [](const Phase& stretch) { return stretch.kind == PhaseKind::Idle; };
  const auto first = static_cast<size_t>(std::ranges::find_if_not(stretches, is_idle) - stretches.begin());
  const Stretches job = stretches.subspan(first);
  if (job.size() < 2) return std::nullopt;
  const auto memory = working_memory(job);
  if (!is_a_start(job.front().window, first > 0, memory)) return std::nullopt;
  for (const auto end : {start_of_steady_work(job), start_of_loaded_work(job, memory)}) {
    if (!end || *end == 0) continue;
    const auto is_unknown = [](const Phase& stretch) { return stretch.kind == PhaseKind::Unknown; };
    if (to_seconds(job[*end].window.start - job.front().window.start) <= kLongestStartUp &&
        std::ranges::none_of(job.first(*end), is_unknown))
      return StartUpRange{first, first + *end};
  }
  return std::nullopt;
}

}  // namespace gpuwhy::diagnose
